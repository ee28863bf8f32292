#pragma once

#include "workers/engine/render.hpp"
#include "workers/models/ltx2/sampler.hpp"

namespace backlot::ltx2 {

/// Adds the frames and the sound that the spec's inputs hold. Throws the request's Failure for a tail that
/// this model did not make.
void add_inputs(const ClipSpec& spec, InputBytes inputs, const DitConfig& config, Ingredients& ingredients);

/// Its resume points hold the video's rows, at the size of the stage that the step belongs to, and then the sound's.
/// Its tail's values are the last rows of its sound.
class Clip final : public tensor::Clip {
public:
  Clip(const Model& model, const Dit& dit, const ClipSpec& spec, Ingredients ingredients);

  /// With a resume point, or with nothing.
  tensor::Render render(RenderListener& listener, std::span<const std::byte> resume = {});

  Sampler& sampler() { return sampler_; }

private:
  tensor::RenderIdentity identity() const override;
  void step(int step) override { sampler_.step(step); }
  Tensor state() const override;
  Tensor preview() const override { return sampler_.preview(); }
  Tensor sound() override;
  std::vector<Chunk> next_chunks() override;
  int tail_frames() const override { return repeated_frames; }
  Tensor tail_values() const override;

  const Model* model_;
  ClipSpec spec_;
  Sampler sampler_;
  std::optional<ClipDecoder> decoder_;
};

}  // namespace backlot::ltx2
