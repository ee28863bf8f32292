#pragma once

#include <future>

#include "workers/models/ltx2/guidance.hpp"
#include "workers/models/ltx2/model.hpp"

namespace backlot::ltx2 {

/// What a clip is made from, beside its spec.
struct Ingredients {
  Tokens prompt;
  Tokens negative_prompt;
  Tensor frames;  ///< That it begins with, as [frame, y, x, RGB] in bytes and of any size. This and `sound` may be
                  ///< undefined.
  Tensor sound;   ///< The rows that its sound begins with.
};

/// Takes a clip's rows from noise through one stage or two. Steps count on from the first stage into the second.
class Sampler {
public:
  /// The model and the transformer must outlive it.
  Sampler(const Model& model, const Dit& dit, const ClipSpec& spec, Ingredients ingredients);

  /// Of the latents that so many finished steps leave.
  LatentShape shape_after(int steps) const;
  /// Goes on from the latents that some steps left.
  void restore(Streams latents) { latents_ = std::move(latents); }

  /// Takes step number `step`, from 0.
  void step(int step);
  /// Its first part: if a stage begins there, the latents become that stage's start.
  void begin(int step);
  /// Its second part: the video's runs and the sound's.
  std::pair<Guidance::Runs, Guidance::Runs> runs(int step) const;

  const Streams& latents() const { return latents_; }
  /// Of the last step's estimate, at its stage's size. On rank 0.
  Tensor preview() const;
  /// The finished video's rows as the decoder takes them. What the steps needed is freed.
  Tensor finish();

  /// The normalised latents of the frames that a stage holds, as rows.
  Tensor held_rows(const LatentShape& shape) const;
  /// The first stage's rows at the second's size.
  Tensor upsampled(const Tensor& rows) const;

private:
  struct Stage {
    int first_step = 0;
    LatentShape shape;
    std::vector<float> sigmas;
    std::shared_future<Streams> noise;  ///< On the host.
  };

  const Stage& stage_of(int step) const { return step < spec_.steps ? stages_.front() : stages_.back(); }
  void start(const Stage& stage);

  const Model* model_;
  const Dit* dit_;
  ClipSpec spec_;
  Ingredients ingredients_;
  Guidance video_guidance_;
  Guidance audio_guidance_;
  std::vector<Stage> stages_;
  Streams latents_;
  tensor::Estimate estimate_;
  Streams contexts_;  ///< These are made when a step first needs them.
  Streams negative_contexts_;
  const Stage* present_ = nullptr;
  Dit::Layout layout_;
};

}  // namespace backlot::ltx2
