#include "workers/models/h3/clip.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::h3 {

tensor::RenderIdentity render_identity(const std::string& fingerprint, const ClipSpec& spec) {
  std::string inputs = spec.lora_digest();
  for (const Input& input : spec.inputs) {
    const std::string role =
        input.is_reference() ? to_text({input.shape, input.start_seconds}) : std::to_string(frame_index_of(input.role));
    inputs += fmt::format(" {}:{}", role, input.object.sha256);
  }
  // Stored resume points have the two shifts in this form. Any other parameter follows the prompt, with its name.
  Json others = family().without_needless(spec.parameters);
  const auto take = [&](const char* name) {
    others.erase(name);
    return spec.parameters.number(name).value_or(0);
  };
  const std::string clip =
      fmt::format("{}{} {}x{} {} {} {} {} {} {}", fingerprint, inputs, spec.canvas().width, spec.canvas().height,
                  spec.frames, spec.steps, spec.seed, take("flow_shift"), take("audio_flow_shift"), spec.prompt);
  return {{'B', 'L', 'H', '3'}, tensor::digest(others.empty() ? clip : clip + to_text(others))};
}

ClipSpec warm_up_clip(const tensor::Group& group, int steps) {
  const bool on_gpu = group.device().is_cuda();
  const int chunks = std::max(group.size(), on_gpu ? 3 : 1);  // Of one tile each.
  return {.prompt = "A grey wall.",
          .size = on_gpu ? Size{256, 256} : Size{32, 32},
          .frames = 17 * chunks + 5,
          .steps = steps};
}

Clip::Clip(Model& model, const ClipSpec& spec, Ingredients ingredients, std::optional<Solver> solver)
    : model_{&model},
      spec_{spec},
      work_{family().work(spec)},
      ingredients_{std::move(ingredients)},
      solver_{std::move(solver)} {
  if (!solver_) noise_ = model.start_noise(spec);
}

void Clip::step(int step) {
  const auto& [tokenized, inputs, schedule, denoiser] = ingredients_;
  if (!conditioning_) conditioning_ = model_->condition(spec_, tokenized, inputs, schedule, denoiser);
  if (!solver_) solver_ = Solver{noise_.get(), is_multistep(spec_)};

  const bool skips = work_.skips(step);
  shortcut_.use = skips ? Dit::Shortcut::Use::take : Dit::Shortcut::Use::keep;
  Dit::Shortcut* const shortcut = skips || work_.skips(step + 1) ? &shortcut_ : nullptr;
  estimate_ = {};  // The transformer gets its memory.
  const Latents velocity = denoiser.dit.velocity(solver_->latents(), *conditioning_, step, shortcut);
  estimate_ = {solver_->latents().video, velocity.video, schedule.video[step]};
  solver_->step(velocity, schedule, step);
}

// The next chunk, and those that its tiles' round also completes: alone, they would not keep a GPU busy.
std::vector<Clip::Chunk> Clip::next_chunks() {
  if (!decoder_) {
    conditioning_.reset();
    shortcut_ = {};
    estimate_ = {};
    decoder_.emplace(model_->video, model_->group, video_of(solver_->latents(), LatentShape::of(spec_)), rank_0_);
  }
  std::vector<Chunk> chunks;
  while (!decoder_->finished() && (chunks.empty() || decoder_->has_next_tiles())) chunks.push_back(decoder_->next());
  return chunks;
}

}  // namespace backlot::h3
