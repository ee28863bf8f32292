#pragma once

#include <optional>

#include "workers/contract/backend.hpp"
#include "workers/engine/group.hpp"
#include "workers/engine/resume.hpp"
#include "workers/tensor/ops.hpp"

namespace backlot::tensor {

/// A model's side of one render on one rank. On a GPU these calls only queue work.
class Clip {
public:
  /// Some frames in order. Only rank 0's has any.
  using Chunk = std::vector<Blend>;

  virtual ~Clip() = default;

  virtual RenderIdentity identity() const = 0;

  /// Takes the latents through step number `step`, from 0.
  virtual void step(int step) = 0;
  /// All that a resume point must hold, flat and in float32.
  virtual Tensor state() const = 0;
  /// What the model's Previewer makes of the last step's estimate. Only rank 0 is asked, straight after that step.
  virtual Tensor preview() const = 0;

  /// [channels, samples], not yet clamped. Only rank 0 is asked.
  virtual Tensor sound() = 0;
  /// On every rank, before any chunk, if rank 0 decodes the sound first. A model can give it less of the pictures.
  virtual void allow_for_sound() {}
  /// Enough chunks to keep a GPU busy, and as many on every rank. None once the clip is decoded.
  virtual std::vector<Chunk> next_chunks() = 0;

  /// A tail is so many of the last frames, and then these values in float32, if there are any.
  virtual int tail_frames() const { return 1; }
  virtual Tensor tail_values() const { return {}; }
};

/// Takes a clip through its steps and its decoders, in the order and with the promises of GenerationBackend::render.
///
/// On a GPU the host stays a stage behind: it hands over a resume point while the next step runs, and the sound or
/// frames while the next frames decode.
class Render {
public:
  /// The clip has `finished_steps` behind it.
  Render(Clip& clip, const Group& group, Size size, Work work, RenderListener& listener, int finished_steps = 0);

  RenderOutcome run();

  /// The second half of run(), for latents that are finished. A benchmark times the sound apart.
  enum class Sound { decoded, skipped };
  RenderOutcome decode(Sound sound);

private:
  /// Sound or frames on their way to the host. Only rank 0 has any.
  struct Media {
    Download values;
    Download non_finite;
    std::optional<Download> tail;
  };

  RenderOutcome denoise();
  void deliver_preview();
  void begin_resume_point();
  void deliver_resume_point();

  std::optional<Media> queue_audio() const;
  std::optional<Media> queue_frames(const Clip::Chunk& chunk);
  std::vector<std::optional<Media>> queue_round();
  void keep_for_tail(Blend blend);

  bool on_any_rank(bool mine) const;
  void require_finite(bool finite, std::string_view what) const;

  Clip* clip_;
  const Group* group_;
  Size size_;
  Work work_;
  RenderListener* listener_;
  int step_;
  int saved_step_;
  std::optional<Download> resume_point_;
  std::int64_t frames_queued_ = 0;
  std::vector<Tensor> tail_;  ///< Its bytes so far.
};

}  // namespace backlot::tensor
