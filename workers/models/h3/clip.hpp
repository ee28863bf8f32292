#pragma once

#include <optional>

#include "workers/engine/render.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::h3 {

/// Its resume points hold the video's rows and then the sound's. With res_multistep they come twice: the latents, and
/// then the last estimate of the clean sample.
tensor::RenderIdentity render_identity(const std::string& fingerprint, const ClipSpec& spec);

/// The smallest clip that gives every rank a tile to decode, and on a GPU is long enough for the fast kernels.
ClipSpec warm_up_clip(const tensor::Group& group, int steps);

/// What a clip's steps need beside its spec.
struct Ingredients {
  PromptTokens tokenized;
  InputBytes inputs;
  Schedule schedule;
  Denoiser denoiser;
};

class Clip final : public tensor::Clip {
public:
  /// Without a solver it begins with the request's noise.
  Clip(Model& model, const ClipSpec& spec, Ingredients ingredients, std::optional<Solver> solver = {});

  tensor::Render render(RenderListener& listener, int finished_steps = 0) {
    return {*this, model_->group, spec_.size, work_, listener, finished_steps};
  }

private:
  tensor::RenderIdentity identity() const override { return render_identity(model_->fingerprint, spec_); }
  void step(int step) override;
  Tensor state() const override { return solver_->values(); }
  Tensor preview() const override { return model_->preview(estimate_.clean(), spec_); }
  Tensor sound() override { return model_->audio(audio_of(solver_->latents())); }
  void allow_for_sound() override { rank_0_ = ClipDecoder::Rank0::begins_with_sound; }
  std::vector<Chunk> next_chunks() override;

  Model* model_;
  ClipSpec spec_;
  Work work_;
  Ingredients ingredients_;
  std::future<Latents> noise_;  ///< Until the first step needs it.
  std::optional<Solver> solver_;
  std::optional<Dit::Conditioning> conditioning_;
  Dit::Shortcut shortcut_;
  tensor::Estimate estimate_;
  ClipDecoder::Rank0 rank_0_ = ClipDecoder::Rank0::is_free;
  std::optional<ClipDecoder> decoder_;
};

}  // namespace backlot::h3
