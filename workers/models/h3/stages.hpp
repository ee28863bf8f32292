#pragma once

#include <map>
#include <span>

#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/open_backend.hpp"

namespace backlot::h3 {

using NamedTensors = std::map<std::string, Tensor>;

/// Runs a request's stages apart, each on another implementation's input, so that no stage inherits an earlier one's
/// error. Every rank makes the same calls, and rank 0's results count. `given` holds what the calls need of:
///
///     picture             the first frame, [y, x, RGB] in bytes
///     vision              its embeddings and then its deepstack features, [1 + layers, tokens, width]
///     input_rows          its latents as the DiT's rows
///     text                the text encoder's output
///     video.N, audio.N    the DiT's rows after N steps
class StageRunner {
public:
  /// Throws the request's Failure for parameters that the model refuses.
  StageRunner(OpenBackend& backend, const ClipSpec& request, const std::filesystem::path& given);

  /// All that precedes the first step.
  NamedTensors encode() const;
  /// How fast each of those steps moves the rows, as video.N and audio.N. A step that draws on an earlier one, being
  /// skipped or of second order, runs that one first.
  NamedTensors velocities(std::span<const int> steps) const;
  /// The sound, and every so many frames in YUV, of the given rows after the last step.
  NamedTensors decode(int frame_stride) const;
  /// The request as it is served, from nothing but the picture: the rows after the first step and after the last, the
  /// sound, the frames, and the seconds that it took to denoise and to decode.
  NamedTensors render() const;
  /// How far each of those steps moves the rows, as video.N and audio.N, when the request is served from a resume point
  /// that holds the given rows before it. Only for Euler's steps. The first step has no such point, and is left out.
  NamedTensors resume(std::span<const int> steps) const;

private:
  Tensor given(const std::string& name) const;
  Latents rows_after(int steps) const;
  InputBytes inputs() const;
  Latents velocity(const Dit::Conditioning& conditioning, int step) const;
  /// Its finished steps, and its rows on the host.
  std::pair<int, Latents> read_resume_point(std::span<const std::byte> bytes) const;

  OpenBackend* backend_;
  Model* model_;
  ClipSpec spec_;
  tensor::SafetensorsFile given_;
  PromptTokens tokenized_;
  Schedule schedule_;
};

}  // namespace backlot::h3
