// What a Model makes of a request before its first step: the noise, the inputs' rows and the prompt's.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>
#include <fmt/ranges.h>

#include "workers/models/h3/model.hpp"
#include "workers/tensor/noise.hpp"

namespace backlot::h3 {
namespace {

/// Latents [channel, frame, y, x] as the DiT's rows.
Tensor rows_of(const Tensor& video) {
  return video.reshape({video.size(0), video.size(1), video.size(2) / 2, 2, video.size(3) / 2, 2})
      .permute({1, 2, 4, 0, 3, 5})
      .reshape({-1, 4 * video.size(0)})
      .contiguous();
}

/// A seed's first draws are these, for each input that has pictures and then for the clip.
Tensor draw_grid(const LatentShape& shape, const DitConfig& config, const at::Generator& generator) {
  return tensor::draw_normal({config.video_channels, shape.frames, shape.height, shape.width}, generator);
}

/// The video's grid and the sound's rows. The shapes and the order of the draws decide the numbers.
std::pair<Tensor, Tensor> draw_noise(const ClipSpec& spec, const DitConfig& config) {
  const at::Generator generator = at::detail::createCPUGenerator(spec.seed);
  for (const Input& input : spec.inputs) {
    if (input.shape.frames > 0) draw_grid(LatentShape::of(input), config, generator);
  }
  const LatentShape shape = LatentShape::of(spec);
  const Tensor grid = draw_grid(shape, config, generator);
  return {grid, at::randn({shape.audio_rows(), config.audio_channels}, generator)};
}

std::int64_t bytes_of(const Tensor& values) {
  return values.defined() ? static_cast<std::int64_t>(values.nbytes()) : 0;
}
std::int64_t bytes_of(const InputLatents& latents) { return bytes_of(latents.pictures) + bytes_of(latents.sound); }
std::int64_t bytes_of(const ImageFeatures& features) {
  return bytes_of(features.embeddings) * (1 + std::ssize(features.deepstack));
}

/// Encoding takes every rank, so all must decide alike, even if one once failed before it could keep its result.
template <class Value, class Encode>
Value kept_or_encoded(tensor::LruCache<std::string, Value>& cache, const std::string& key, const tensor::Group& group,
                      Encode encode) {
  const Value* const kept = cache.find(key);
  if (std::ranges::min(group.mesh().poll(kept != nullptr)) != 0 && kept) return *kept;
  Value value = encode();
  if (!kept) cache.keep(key, value, bytes_of(value));
  return value;
}

}  // namespace

std::future<Latents> Model::start_noise(const ClipSpec& spec) const {
  const at::Device device = group.device();
  auto drawing =
      std::async(device.is_cuda() ? std::launch::async : std::launch::deferred, draw_noise, spec, config.dit);
  return std::async(std::launch::deferred, [device, drawing = std::move(drawing)]() mutable {
    const auto [grid, sound] = drawing.get();
    return Latents{rows_of(grid.to(device)), sound.to(device)};
  });
}

InputLatents Model::latents_of(const InputMedia& input) {
  return kept_or_encoded(encoded.latents, input.digest, group, [&] {
    InputLatents latents;
    if (input.sound.defined()) latents.sound = partition->encoders.value().sound(input.sound).cpu();
    if (!input.frames.defined()) return latents;
    const VideoEncoder& encoder = input.frames.size(0) == 1 ? image_encoder : partition->encoders.value().video;
    latents.pictures = encoder(input.frames).cpu();
    return latents;
  });
}

ImageFeatures Model::features_of(const InputMedia& input) {
  return kept_or_encoded(encoded.features, input.digest, group, [&] {
    ImageFeatures features = vision(input.frames, input.seen);
    features.embeddings = features.embeddings.cpu();
    for (Tensor& more : features.deepstack) more = more.cpu();
    return features;
  });
}

Tensor Model::refined_text(const PromptTokens& tokenized, const std::vector<InputMedia>& inputs,
                           const Denoiser& denoiser) {
  std::string key = fmt::format("{} {}", fmt::join(tokenized.tokens, " "), denoiser.updates.digest());
  for (const InputMedia& input : inputs) key += " with " + input.digest;
  return kept_or_encoded(encoded.prompts, tensor::digest(key), group, [&] {
    std::vector<ImageFeatures> pictures;
    for (const InputMedia& input : inputs) {
      if (input.frames.defined()) pictures.push_back(features_of(input));
    }
    return denoiser.dit.refine(text(tokenized, pictures)).cpu();
  });
}

std::vector<Tensor> Model::input_rows(const ClipSpec& spec, const std::vector<InputMedia>& inputs) {
  const at::Generator generator = at::detail::createCPUGenerator(spec.seed);
  const at::Device device = group.device();
  std::vector<Tensor> rows;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto [pictures, sound] = latents_of(inputs[index]);
    if (sound.defined()) rows.push_back(sound.to(device));
    if (!pictures.defined()) continue;
    const Tensor noise = draw_grid(LatentShape::of(spec.inputs[index]), config.dit, generator).to(device);
    rows.push_back(rows_of(given_picture_timestep * pictures.to(device) + (1 - given_picture_timestep) * noise));
  }
  return rows;
}

Dit::Conditioning Model::condition(const ClipSpec& spec, const PromptTokens& tokenized, InputBytes inputs,
                                   const Schedule& schedule, const Denoiser& denoiser, Dit::Attention attention) {
  ModulationTable modulation = partition->ada_ln.table(schedule, denoiser.updates);
  const std::vector<InputMedia> media = InputMedia::of(spec, inputs);
  const std::vector<Tensor> rows = input_rows(spec, media);
  const Tensor prompt = refined_text(tokenized, media, denoiser).to(group.device());
  return denoiser.dit.condition(PackedSequence::of(spec, tokenized), prompt, rows, std::move(modulation), attention);
}

}  // namespace backlot::h3
