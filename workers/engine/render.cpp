#include "workers/engine/render.hpp"

#include <utility>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

/// One int32, on its way to the host.
Download any_non_finite(const Tensor& values) { return Download{values.isfinite().all().logical_not().to(at::kInt)}; }

template <class T>
std::span<const T> arrived(const Download& download) {
  const Tensor& values = download.get();
  return {values.const_data_ptr<T>(), static_cast<std::size_t>(values.numel())};
}

bool is_set(const Download& flag) { return arrived<std::int32_t>(flag).front() != 0; }

}  // namespace

Render::Render(Clip& clip, const Group& group, Size size, Work work, RenderListener& listener, int finished_steps)
    : clip_{&clip},
      group_{&group},
      size_{size},
      work_{std::move(work)},
      listener_{&listener},
      step_{finished_steps},
      saved_step_{finished_steps} {}

RenderOutcome Render::run() {
  const RenderOutcome outcome = denoise();
  begin_resume_point();
  if (outcome == RenderOutcome::finished) return decode(Sound::decoded);
  deliver_resume_point();
  return outcome;
}

RenderOutcome Render::denoise() {
  while (step_ < work_.steps) {
    if (!work_.skips(step_) && on_any_rank(listener_->should_stop())) return RenderOutcome::stopped;
    clip_->step(step_);
    const Download non_finite = any_non_finite(clip_->state());
    deliver_resume_point();
    require_finite(!is_set(non_finite), fmt::format("the latents after step {}", step_ + 1));

    listener_->step_finished(++step_);
    const bool pauses = pauses_after(step_, work_, *listener_);
    if (group_->rank() == 0 && (pauses || listener_->wants_preview())) deliver_preview();
    if (pauses) return RenderOutcome::stopped;
    if (!work_.skips(step_) && listener_->wants_resume_point()) begin_resume_point();
  }
  return RenderOutcome::finished;
}

// Nothing runs beside it, so that the listener sees its whole cost. The other ranks wait at their next exchange.
void Render::deliver_preview() {
  const Download frames{clip_->preview()};
  const Size size{static_cast<int>(frames.get().size(2)), static_cast<int>(frames.get().size(1))};
  listener_->preview(step_, size, arrived<std::uint8_t>(frames));
}

void Render::begin_resume_point() {
  if (group_->rank() != 0 || saved_step_ == step_) return;
  resume_point_.emplace(clip_->state());
  saved_step_ = step_;
  if (!group_->device().is_cuda()) deliver_resume_point();  // A CPU has nothing to run meanwhile.
}

void Render::deliver_resume_point() {
  if (!resume_point_) return;
  listener_->resume_point(saved_step_, write_resume(clip_->identity(), saved_step_, arrived<float>(*resume_point_)));
  resume_point_.reset();
}

RenderOutcome Render::decode(Sound sound) {
  if (on_any_rank(listener_->should_stop())) {
    deliver_resume_point();
    return RenderOutcome::stopped;
  }
  if (sound == Sound::decoded) clip_->allow_for_sound();
  const std::optional<Media> samples = sound == Sound::decoded ? queue_audio() : std::nullopt;
  std::vector<std::optional<Media>> next = queue_round();

  deliver_resume_point();
  require_finite(!samples || !is_set(samples->non_finite), "the decoded sound");
  if (samples) listener_->audio(arrived<float>(samples->values));

  while (!next.empty()) {
    for (const std::optional<Media>& frames : std::exchange(next, queue_round())) {
      require_finite(!frames || !is_set(frames->non_finite), "the decoded pictures");
      if (on_any_rank(listener_->should_stop())) {
        Marker{group_->device()}.wait();  // A stopped render leaves the GPU idle.
        return RenderOutcome::stopped;
      }
      if (frames && frames->tail) listener_->tail(arrived<std::uint8_t>(*frames->tail));
      if (frames) listener_->frames(arrived<std::uint8_t>(frames->values));
    }
  }
  return RenderOutcome::finished;
}

std::optional<Render::Media> Render::queue_audio() const {
  if (group_->rank() != 0) return std::nullopt;
  const Tensor samples = clip_->sound();
  return Media{Download{samples.clamp(-1, 1)}, any_non_finite(samples)};
}

std::optional<Render::Media> Render::queue_frames(const Clip::Chunk& chunk) {
  if (chunk.empty()) return std::nullopt;

  const at::TensorOptions on_device{group_->device()};
  const Tensor non_finite = at::zeros({1}, on_device.dtype(at::kInt));
  const auto bytes = static_cast<std::int64_t>(frame_bytes(size_));
  std::vector<Tensor> pieces;
  for (const Blend& blend : chunk) {
    pieces.push_back(at::empty({blend.source.frames.count, bytes}, on_device.dtype(at::kByte)));
    blend_to_yuv(blend, size_, pieces.back(), non_finite);
    frames_queued_ += blend.source.frames.count;
    if (listener_->wants_tail()) keep_for_tail(blend);
  }
  Media media{Download{at::cat(pieces)}, Download{non_finite}};
  if (frames_queued_ < work_.frames || tail_.empty()) return media;
  if (const Tensor values = clip_->tail_values(); values.defined()) tail_.push_back(values.flatten().view(at::kByte));
  media.tail.emplace(at::cat(tail_));
  return media;
}

// For the blend that was queued last. No other frames fade into the end of a clip.
void Render::keep_for_tail(Blend blend) {
  Range& frames = blend.source.frames;
  const std::int64_t count = std::min(frames.count, frames_queued_ - (work_.frames - clip_->tail_frames()));
  if (count <= 0) return;
  frames = {frames.end() - count, count};
  tail_.push_back(
      plain::blend_to_rgb(blend).clamp_(0, 1).mul_(255).round_().to(at::kByte).permute({0, 2, 3, 1}).flatten());
}

std::vector<std::optional<Render::Media>> Render::queue_round() {
  std::vector<std::optional<Media>> round;
  for (const Clip::Chunk& chunk : clip_->next_chunks()) round.push_back(queue_frames(chunk));
  return round;
}

bool Render::on_any_rank(bool mine) const { return std::ranges::max(group_->mesh().poll(mine)) != 0; }

void Render::require_finite(bool finite, std::string_view what) const {
  if (!on_any_rank(!finite)) return;
  Marker{group_->device()}.wait();
  throw Failure{Blame::group, errc::non_finite_output,
                fmt::format("NaN or Inf in {}: the weights are damaged, a GPU is faulty, or a value overflowed", what)};
}

}  // namespace backlot::tensor
