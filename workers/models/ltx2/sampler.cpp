#include "workers/models/ltx2/sampler.hpp"

#include <cmath>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "workers/models/ltx2/positions.hpp"
#include "workers/models/ltx2/schedule.hpp"
#include "workers/tensor/noise.hpp"

namespace backlot::ltx2 {
namespace {

/// Covers that size with frames [frame, y, x, RGB], as the reference does: without antialiasing, and cut from the
/// middle.
Tensor covering(const Tensor& frames, std::int64_t height, std::int64_t width) {
  const auto ratio = [&](std::int64_t side, int axis) {
    return static_cast<double>(side) / static_cast<double>(frames.size(axis));
  };
  const double scale = std::max(ratio(height, 1), ratio(width, 2));
  const auto scaled = [&](int axis) {
    return static_cast<std::int64_t>(std::ceil(static_cast<double>(frames.size(axis)) * scale));
  };
  const Tensor resized =
      at::upsample_bilinear2d(frames.movedim(3, 1).to(at::kFloat), {scaled(1), scaled(2)}, /*align_corners=*/false)
          .movedim(1, 3);
  return resized.narrow(1, (scaled(1) - height) / 2, height).narrow(2, (scaled(2) - width) / 2, width);
}

Tensor as_video(const Tensor& rows, const LatentShape& shape) {
  return rows.unflatten(0, {shape.frames, shape.height, shape.width});
}

}  // namespace

Sampler::Sampler(const Model& model, const Dit& dit, const ClipSpec& spec, Ingredients ingredients)
    : model_{&model},
      dit_{&dit},
      spec_{spec},
      ingredients_{std::move(ingredients)},
      video_guidance_{Guidance::of(spec.parameters, "")},
      audio_guidance_{Guidance::of(spec.parameters, "audio_")} {
  const LatentShape full = LatentShape::of(spec);
  const int refining = refine_steps(spec);
  const LatentShape first = refining > 0 ? full.halved() : full;
  stages_.push_back(
      {0, first,
       model.config.distilled ? distilled_sigmas(spec.steps) : shifted_sigmas(spec.steps, first.video_rows())});
  if (refining > 0) stages_.push_back({spec.steps, full, refining_sigmas(refining)});

  // One generator on the CPU draws for both stages, so a seed means the same as in the reference. For a GPU, threads
  // do that meanwhile.
  const at::Generator generator = at::detail::createCPUGenerator(spec.seed);
  const auto policy = model.group.device().is_cuda() ? std::launch::async : std::launch::deferred;
  std::shared_future<Streams> before;
  for (Stage& stage : stages_) {
    const auto draw = [generator, before, shape = stage.shape, &sizes = model.config.dit] {
      if (before.valid()) before.wait();
      return Streams{tensor::draw_normal({shape.video_rows(), sizes.video.channels}, generator),
                     tensor::draw_normal({shape.audio, sizes.audio.channels}, generator)};
    };
    before = stage.noise = std::async(policy, draw);
  }
}

LatentShape Sampler::shape_after(int steps) const { return stage_of(steps - 1).shape; }

Tensor Sampler::held_rows(const LatentShape& shape) const {
  const Tensor frames = tensor::upload(ingredients_.frames, model_->group.device(), at::kByte);
  const Tensor pixels =
      covering(frames, std::int64_t{shape.height} * cell_pixels, std::int64_t{shape.width} * cell_pixels) / 127.5 - 1;
  return model_->video_scale.normalised(model_->encoder(pixels, model_->group)).flatten(0, 2);
}

Tensor Sampler::upsampled(const Tensor& rows) const {
  const LatentScale& scale = model_->video_scale;
  return scale.normalised(model_->upsampler.value()(scale.raw(as_video(rows, stages_.front().shape)))).flatten(0, 2);
}

void Sampler::start(const Stage& stage) {
  const float sigma = stage.sigmas.front();
  const auto noised = [&](const Tensor& noise, const Tensor& start, const Tensor& held) {
    Tensor rows = tensor::upload(noise, model_->group.device(), at::kFloat).mul_(sigma);
    if (start.defined()) rows.add_(start, 1 - sigma);
    if (held.defined()) rows.narrow(0, 0, held.size(0)).copy_(held);
    return rows;
  };
  const Tensor video = latents_.video.defined() ? upsampled(latents_.video) : Tensor{};
  const Tensor held = ingredients_.frames.defined() ? held_rows(stage.shape) : Tensor{};
  latents_ = {noised(stage.noise.get().video, video, held),
              noised(stage.noise.get().audio, latents_.audio, ingredients_.sound)};
}

void Sampler::begin(int step) {
  const Stage& stage = stage_of(step);
  if (std::exchange(present_, &stage) == &stage) return;
  const auto contexts_of = [&](const Tokens& tokens) {
    return dit_->prepare(model_->connectors(model_->text(tokens)));
  };
  if (!contexts_.video.defined()) {
    contexts_ = contexts_of(ingredients_.prompt);
    if (video_guidance_.negative != 0 || audio_guidance_.negative != 0)
      negative_contexts_ = contexts_of(ingredients_.negative_prompt);
  }
  layout_ = {};
  if (step == stage.first_step) start(stage);

  const LatentShape& shape = stage.shape;
  const std::int64_t held_frames =
      ingredients_.frames.defined() ? (ingredients_.frames.size(0) - 1) / cell_frames + 1 : 0;
  layout_ = dit_->layout(video_positions(shape, spec_.format.fps, lead_frames(spec_)), shape.audio,
                         held_frames * shape.height * shape.width,
                         ingredients_.sound.defined() ? ingredients_.sound.size(0) : 0, model_->group);
}

std::pair<Guidance::Runs, Guidance::Runs> Sampler::runs(int step) const {
  const float sigma = present_->sigmas[step - present_->first_step];
  const auto run_for = [&](double Guidance::*weight, const Streams& contexts, const Dit::Weakening& weakening) {
    const bool needed = video_guidance_.*weight != 0 || audio_guidance_.*weight != 0;
    return needed ? dit_->velocity(latents_, sigma, contexts, layout_, weakening) : Streams{};
  };
  const Streams plain = dit_->velocity(latents_, sigma, contexts_, layout_, {});
  const Streams negative = run_for(&Guidance::negative, negative_contexts_, {});
  const Streams blind =
      run_for(&Guidance::blind, contexts_,
              {.blind_block = static_cast<std::int64_t>(spec_.parameters.number("stg_block").value_or(-1))});
  const Streams apart = run_for(&Guidance::apart, contexts_, {.streams_apart = true});
  return {{plain.video, negative.video, blind.video, apart.video},
          {plain.audio, negative.audio, blind.audio, apart.audio}};
}

void Sampler::step(int step) {
  estimate_ = {};  // The transformer gets its memory.
  begin(step);
  const float* const sigma = &present_->sigmas[step - present_->first_step];
  const auto guided = [&](const Tensor& rows, const Guidance& guidance, const Guidance::Runs& velocities,
                          std::int64_t held) {
    Tensor velocity = guidance.velocity(rows, sigma[0], velocities);
    velocity.narrow(0, 0, held).zero_();
    return velocity;
  };
  const auto [video, audio] = runs(step);
  const Streams velocity{guided(latents_.video, video_guidance_, video, layout_.video.held),
                         guided(latents_.audio, audio_guidance_, audio, layout_.audio.held)};
  estimate_ = {latents_.video, velocity.video, -sigma[0]};
  latents_ = {latents_.video.add(velocity.video, sigma[1] - sigma[0]),
              latents_.audio.add(velocity.audio, sigma[1] - sigma[0])};
}

Tensor Sampler::preview() const {
  return model_->previewer.value()(as_video(estimate_.clean(), present_->shape), spec_);
}

Tensor Sampler::finish() {
  estimate_ = {};
  layout_ = {};
  return model_->video_scale.raw(as_video(latents_.video, stages_.back().shape));
}

}  // namespace backlot::ltx2
