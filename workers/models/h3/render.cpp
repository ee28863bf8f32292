#include "workers/models/h3/render.hpp"

#include <utility>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/models/h3/resume.hpp"

namespace backlot::h3 {
namespace {

using tensor::Download;

/// One int32, on its way to the host.
Download any_non_finite(const Tensor& values) { return Download{values.isfinite().all().logical_not().to(at::kInt)}; }

template <class T>
std::span<const T> arrived(const Download& download) {
  const Tensor& values = download.get();
  return {values.const_data_ptr<T>(), static_cast<std::size_t>(values.numel())};
}

bool is_set(const Download& flag) { return arrived<std::int32_t>(flag).front() != 0; }

/// [y, x, RGB] in bytes. No other frames fade into the end of a clip.
Tensor last_rgb(tensor::Blend end) {
  end.source.frames = {end.source.frames.end() - 1, 1};
  return tensor::plain::blend_to_rgb(end)[0]
      .clamp_(0, 1)
      .mul_(255)
      .round_()
      .to(at::kByte)
      .permute({1, 2, 0})
      .contiguous();
}

}  // namespace

Render::Render(Model& model, const ClipSpec& spec, Solver solver, int step, RenderListener& listener)
    : model_{&model}, spec_{spec}, listener_{&listener}, solver_{std::move(solver)}, step_{step}, saved_step_{step} {}

Render::Render(Model& model, const ClipSpec& spec, RenderListener& listener)
    : Render{model, spec, Solver{Latents{}}, 0, listener} {
  noise_ = model.start_noise(spec);
}

RenderOutcome Render::run(const PromptTokens& tokenized, InputBytes inputs, const Schedule& schedule,
                          const Denoiser& denoiser) {
  const RenderOutcome outcome = denoise(tokenized, inputs, schedule, denoiser);
  begin_resume_point();
  if (outcome == RenderOutcome::finished) return decode(Sound::decoded);
  deliver_resume_point();
  return outcome;
}

RenderOutcome Render::denoise(const PromptTokens& tokenized, InputBytes inputs, const Schedule& schedule,
                              const Denoiser& denoiser) {
  std::optional<Dit::Conditioning> conditioning;
  const Work work = family().work(spec_);
  Dit::Shortcut shortcut;
  while (step_ < schedule.steps()) {
    const bool skips = work.skips(step_);
    if (!skips && on_any_rank(listener_->should_stop())) return RenderOutcome::stopped;
    if (!conditioning) conditioning = model_->condition(spec_, tokenized, inputs, schedule, denoiser);
    if (noise_.valid()) solver_ = Solver{noise_.get(), is_multistep(spec_)};

    const bool skips_next = work.skips(step_ + 1);
    shortcut.use = skips ? Dit::Shortcut::Use::take : Dit::Shortcut::Use::keep;
    solver_.step(
        denoiser.dit.velocity(solver_.latents(), *conditioning, step_, skips || skips_next ? &shortcut : nullptr),
        schedule, step_);
    const Download non_finite = any_non_finite(solver_.values());
    deliver_resume_point();
    require_finite(!is_set(non_finite), fmt::format("the latents after step {}", step_ + 1));

    listener_->step_finished(++step_);
    if (!skips_next && listener_->wants_resume_point()) begin_resume_point();
  }
  return RenderOutcome::finished;
}

void Render::begin_resume_point() {
  if (model_->group.rank() != 0 || saved_step_ == step_) return;
  resume_point_.emplace(solver_.values());
  saved_step_ = step_;
  if (!model_->group.device().is_cuda()) deliver_resume_point();  // A CPU has nothing to run meanwhile.
}

void Render::deliver_resume_point() {
  if (!resume_point_) return;
  const std::string identity = render_identity(model_->fingerprint, spec_);
  listener_->resume_point(saved_step_, write_resume(identity, saved_step_, arrived<float>(*resume_point_)));
  resume_point_.reset();
}

RenderOutcome Render::decode(Sound sound) {
  if (on_any_rank(listener_->should_stop())) {
    deliver_resume_point();
    return RenderOutcome::stopped;
  }
  const std::optional<Media> samples = sound == Sound::decoded ? queue_audio() : std::nullopt;
  ClipDecoder clip{model_->video, model_->group, video_of(solver_.latents(), LatentShape::of(spec_))};
  std::vector<std::optional<Media>> next = queue_round(clip);

  deliver_resume_point();
  require_finite(!samples || !is_set(samples->non_finite), "the decoded sound");
  if (samples) listener_->audio(arrived<float>(samples->values));

  while (!next.empty()) {
    for (const std::optional<Media>& frames : std::exchange(next, queue_round(clip))) {
      require_finite(!frames || !is_set(frames->non_finite), "the decoded pictures");
      if (on_any_rank(listener_->should_stop())) {
        tensor::Marker{model_->group.device()}.wait();  // A stopped render leaves the GPU idle.
        return RenderOutcome::stopped;
      }
      if (frames && frames->last_frame) listener_->last_frame(arrived<std::uint8_t>(*frames->last_frame));
      if (frames) listener_->frames(arrived<std::uint8_t>(frames->values));
    }
  }
  return RenderOutcome::finished;
}

std::optional<Render::Media> Render::queue_audio() const {
  if (model_->group.rank() != 0) return std::nullopt;
  const Tensor samples = model_->audio(audio_of(solver_.latents()));
  return Media{Download{samples.clamp(-1, 1)}, any_non_finite(samples)};
}

std::optional<Render::Media> Render::queue_frames(ClipDecoder& clip) const {
  const std::vector<tensor::Blend> blends = clip.next();
  if (blends.empty()) return std::nullopt;

  const at::TensorOptions on_device{model_->group.device()};
  const Tensor non_finite = at::zeros({1}, on_device.dtype(at::kInt));
  const auto bytes = static_cast<std::int64_t>(frame_bytes(spec_.size));
  std::vector<Tensor> pieces;
  for (const tensor::Blend& blend : blends) {
    pieces.push_back(at::empty({blend.source.frames.count, bytes}, on_device.dtype(at::kByte)));
    blend_to_yuv(blend, spec_.size, pieces.back(), non_finite);
  }
  Media media{Download{at::cat(pieces)}, Download{non_finite}};
  if (clip.finished() && listener_->wants_last_frame()) media.last_frame.emplace(last_rgb(blends.back()));
  return media;
}

// The next chunk, and those that its tiles' round also completes: alone, they would not keep a GPU busy.
std::vector<std::optional<Render::Media>> Render::queue_round(ClipDecoder& clip) const {
  std::vector<std::optional<Media>> chunks;
  while (!clip.finished() && (chunks.empty() || clip.has_next_tiles())) chunks.push_back(queue_frames(clip));
  return chunks;
}

bool Render::on_any_rank(bool mine) const { return std::ranges::max(model_->group.mesh().poll(mine)) != 0; }

void Render::require_finite(bool finite, std::string_view what) const {
  if (!on_any_rank(!finite)) return;
  tensor::Marker{model_->group.device()}.wait();
  throw Failure{Blame::group, errc::non_finite_output,
                fmt::format("NaN or Inf in {}: the weights are damaged, a GPU is faulty, or a value overflowed", what)};
}

}  // namespace backlot::h3
