#include "workers/models/ltx2/clip.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/from_blob.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/guards.hpp"

namespace backlot::ltx2 {
namespace {

/// A view.
Tensor tensor_of(InputBytes bytes) {
  return at::from_blob(const_cast<std::uint8_t*>(bytes.data()), {std::ssize(bytes)}, at::kByte);
}

}  // namespace

void add_inputs(const ClipSpec& spec, InputBytes inputs, const DitConfig& config, Ingredients& ingredients) {
  if (spec.inputs.empty()) return;
  const MediaShape& shape = spec.inputs.front().shape;
  ingredients.frames =
      tensor_of(inputs.first(shape.picture_bytes())).view({shape.frames, shape.size.height, shape.size.width, 3});
  if (spec.inputs.front().role != InputRole::tail) return;

  const InputBytes rest = inputs.subspan(shape.picture_bytes());
  const std::size_t row_bytes = config.audio.channels * sizeof(float);
  const bool fits = !rest.empty() && rest.size() % row_bytes == 0 &&
                    std::cmp_less(rest.size() / row_bytes, LatentShape::of(spec).audio);
  if (fits) ingredients.sound = tensor_of(rest).clone().view(at::kFloat).view({-1, config.audio.channels});
  tensor::refuse_unless(fits && ingredients.sound.isfinite().all().item<bool>(), errc::invalid_value, "input_reference",
                        "the clip that this one goes on from was made by another model; start again with a cut");
}

Clip::Clip(const Model& model, const Dit& dit, const ClipSpec& spec, Ingredients ingredients)
    : model_{&model}, spec_{spec}, sampler_{model, dit, spec, std::move(ingredients)} {}

tensor::Render Clip::render(RenderListener& listener, std::span<const std::byte> resume) {
  const Work work = family().work(spec_);
  if (resume.empty()) return {*this, model_->group, spec_.size, work, listener};

  const DitConfig& sizes = model_->config.dit;
  const auto counts_after = [&](int step) {
    const LatentShape shape = sampler_.shape_after(step);
    return std::array{shape.video_rows() * sizes.video.channels, shape.audio * sizes.audio.channels};
  };
  tensor::ResumePoint point = read_resume(resume, identity(), work.steps,
                                          [&](int step) { return counts_after(step)[0] + counts_after(step)[1]; });
  const auto parts =
      at::from_blob(point.values.data(), {std::ssize(point.values)}).split_with_sizes(counts_after(point.step));
  const auto rows = [&](const Tensor& flat, std::int64_t channels) {
    return tensor::upload(flat.view({-1, channels}), model_->group.device(), at::kFloat);
  };
  sampler_.restore({rows(parts[0], sizes.video.channels), rows(parts[1], sizes.audio.channels)});
  return {*this, model_->group, spec_.size, work, listener, point.step};
}

tensor::RenderIdentity Clip::identity() const {
  Json all{model_->fingerprint, spec_.prompt, spec_.canvas(), spec_.frames,
           spec_.format.fps,    spec_.steps,  spec_.seed,     spec_.lora_digest()};
  all.push_back(spec_.parameters);
  for (const Input& input : spec_.inputs) all.push_back(name_of(input.role) + input.object.sha256);
  return {{'B', 'L', 'L', '2'}, tensor::digest(to_text(all))};
}

Tensor Clip::state() const { return at::cat({sampler_.latents().video.flatten(), sampler_.latents().audio.flatten()}); }

// The sound begins before the picture if it goes on from another, and always ends a little before it.
Tensor Clip::sound() {
  const Tensor whole = model_->vocoder(model_->audio(sampler_.latents().audio));
  const std::int64_t lead = spec_.format.samples_to_cover(lead_frames(spec_));
  return at::constant_pad_nd(whole, {-lead, lead + spec_.format.samples_to_cover(spec_.frames) - whole.size(1)});
}

std::vector<Clip::Chunk> Clip::next_chunks() {
  if (!decoder_) decoder_.emplace(model_->decoder, model_->group, sampler_.finish());
  return decoder_->finished() ? std::vector<Chunk>{} : std::vector<Chunk>(1, decoder_->next());
}

Tensor Clip::tail_values() const {
  return sampler_.latents().audio.slice(0, -audio_rows(heard_frames, spec_.format.fps));
}

}  // namespace backlot::ltx2
