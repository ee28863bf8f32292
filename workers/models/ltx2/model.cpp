#include "workers/models/ltx2/model.hpp"

#include <ATen/ops/cat.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/kernel_check.hpp"

namespace backlot::ltx2 {
namespace {

/// What the text encoder may take, and still leave room for any clip.
std::int64_t spare_bytes(const WorkingMemory& working, at::Device device) {
  if (!device.is_cuda()) return Gemma::no_limit;
  return tensor::gpu_memory(device).available - working.for_rows(WorkingMemory::row_ceiling);
}

std::optional<Upsampler> upsampler_of(const ModelConfig& config, const Sources& sources, at::Device device,
                                      at::ScalarType type) {
  if (!config.upsampler) return std::nullopt;
  return Upsampler{{*sources.upsampler, device, type}, *config.upsampler, config.video.channels};
}

}  // namespace

WorkingMemory WorkingMemory::of(const ModelConfig& config, const tensor::Precisions& precisions, int ranks) {
  const auto value_bytes = static_cast<std::int64_t>(at::elementSize(precisions.type()));
  // A block's activations and the angles, with room for operands in 8 bits and for the allocator's gaps.
  const std::int64_t width = config.dit.video.heads.width();
  const std::int64_t angles = (width + config.dit.audio.heads.width()) / 2 * static_cast<std::int64_t>(sizeof(float));
  // Every rank runs the upsampler on all rows, in float32.
  const std::int64_t upsampling = config.upsampler ? 24 * config.upsampler->width : 0;
  // The frames that a decoder has under way and waiting, counted at its last level's size, which is 1/16 of the pixels.
  constexpr std::int64_t frames_at_once = 320;
  const std::int64_t frame_values = family().canvas.max_pixels() / 16 * config.video.decoder.back().width;
  return {frames_at_once * frame_values * value_bytes / ranks,
          std::max((16 * width * value_bytes + angles) / ranks, upsampling)};
}

Model::Model(const ModelConfig& sizes, const Sources& sources, tensor::Group ranks, const tensor::Precisions& chosen)
    : config{sizes},
      group{std::move(ranks)},
      precisions{chosen},
      connectors{{*sources.connectors, group.device(), precisions.type()}, config.connectors, config.text},
      dit_layers{{*sources.dit, group.device(), precisions.type()}},
      dit{dit_layers, config.dit, precisions},
      video_scale{LatentScale::load({*sources.video, group.device(), at::kFloat}, config.video.channels)},
      encoder{{*sources.video, group.device(), precisions.type()}, config.video},
      decoder{{*sources.video, group.device(), precisions.type()}, config.video},
      upsampler{upsampler_of(config, sources, group.device(), precisions.type())},
      audio{{*sources.audio, group.device(), at::kFloat}, config.audio},
      vocoder{{*sources.vocoder, group.device(), at::kFloat}, config.vocoder, config.audio.mel_bins},
      text{{*sources.text, group.device(), precisions.type()},
           config.text,
           spare_bytes(working_memory(), group.device())} {
  fingerprint = tensor::digest(to_text(config) + precisions.arithmetic() + sources.fingerprint()).substr(0, 32);
}

std::unique_ptr<Model> Model::load(const Plan& plan, tensor::Group group) {
  const Sources sources = Sources::of(plan, group.device());
  return std::make_unique<Model>(plan.config, sources, std::move(group), plan.precisions);
}

// A latent frame is shown by its middle picture. The first is of another kind, and is not learnt from.
void Model::fit_previewer(const Plan& plan) {
  if (group.rank() != 0) return;
  const tensor::Group alone{tensor::Mesh::alone(1), group.device()};
  const auto decode = [&](const Tensor& latents) {
    std::vector<Tensor> frames;
    for (ClipDecoder clip{decoder, alone, video_scale.raw(latents)}; !clip.finished();)
      frames.push_back(tensor::plain::blend_to_rgb(clip.next().front()));
    return at::cat(frames).slice(0, cell_frames / 2, std::nullopt, cell_frames);
  };
  const auto latent_near = [](int frame) { return (frame + cell_frames - 1) / cell_frames; };
  const int sample_frames = group.device().is_cuda() ? 9 : 2;
  previewer.emplace(
      tensor::PreviewedDecoder{config.video.channels, cell_pixels, cell_frames, sample_frames, decode, latent_near},
      group.device(), plan.has_random_weights());
}

void Model::check_kernels() const {
  tensor::check_kernels_for(group.device(), precisions);
  tensor::check_head_kernels(group.device(), precisions.type());
  tensor::check_voxel_kernels(group.device(), precisions.type());
}

}  // namespace backlot::ltx2
