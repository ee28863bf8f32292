#include "workers/models/h3/model.hpp"

#include <fmt/ranges.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/kernel_check.hpp"
#include "workers/models/h3/names.hpp"

namespace backlot::h3 {
namespace {

/// The reference runs its video decoder in float16 on a GPU, and in float32 on a CPU.
at::ScalarType decoder_type(const Precisions& precisions, at::Device device) {
  return device.is_cuda() && precisions.model != Precision::float32 ? at::kHalf : at::kFloat;
}

/// Empty for the plain model.
std::string sampling_of(const ModelConfig& config, const Sources& sources) {
  const std::string sparsity = sources.dit->has(gate_name(0)) ? fmt::format(" sparsity {}", config.dit.sparsity) : "";
  return fmt::format("{}{}", fmt::join(config.ladder, " "), sparsity);
}

/// What more weights may take, and still leave room for any clip.
std::int64_t spare_bytes(const WorkingMemory& working, const tensor::Group& group) {
  if (!group.device().is_cuda()) return TextEncoder::no_limit;
  return tensor::gpu_memory(group.device()).available - working.for_any_clip(group.size());
}

std::string fingerprint_of(const Model& model, const Sources& sources) {
  const std::string for_references =
      model.partition->encoders
          ? " references " + sources.reference_video->fingerprint() + sources.reference_audio->fingerprint()
          : "";
  return tensor::digest(to_text(model.config) + sampling_of(model.config, sources) + model.text_digest +
                        sources.dit->fingerprint() + model.media_digest + model.precisions.arithmetic() +
                        for_references)
      .substr(0, 32);
}

Json shared_sizes(const ModelConfig& config) {
  const Json all = config;
  return {all.at("text"), all.at("vision"), all.at("video"), all.at("audio")};
}

std::unique_ptr<Model> loaded(const Plan& plan, tensor::Group group, tensor::KernelFacts kernels) {
  const Sources sources = Sources::of(plan, group.device());
  auto model = std::make_unique<Model>(plan.config, sources, std::move(group), plan.precisions);
  model->kernels = std::move(kernels);
  return model;
}

tensor::KernelFacts choose_kernels_again(const Plan& plan, const tensor::Group& group) {
  return plan.trials(tensor::make_room_on(group.device()), group.size()).choose(group.mesh());
}

}  // namespace

Partition::Partition(const ModelConfig& config, const Sources& sources, const tensor::Group& group,
                     const Precisions& precisions)
    : ada_ln{{*sources.dit, group.device(), precisions.type()}, config.dit, group},
      dit{{*sources.dit, group.device(), precisions.type()}, config.dit, group, precisions} {
  if (!config.dit.takes_references) return;
  VideoEncoder video{
      {*sources.reference_video, group.device(), at::kFloat}, config.video, group, VideoEncoder::For::videos};
  AudioEncoder sound{{*sources.reference_audio, group.device(), at::kFloat}, config.audio};
  encoders = {std::move(video), std::move(sound)};
}

Model::Model(const ModelConfig& sizes, const Sources& sources, tensor::Group ranks, const Precisions& chosen)
    : config{sizes},
      group{std::move(ranks)},
      precisions{chosen},
      vision{{*sources.text, group.device(), precisions.type()}, config.vision, config.text.width},
      image_encoder{{*sources.video, group.device(), at::kFloat}, config.video, group},
      partition{std::make_unique<Partition>(config, sources, group, precisions)},
      video{{*sources.video, group.device(), decoder_type(precisions, group.device())},
            config.video,
            precisions.decoder_rounding()},
      audio{{*sources.audio, group.device(), at::kFloat}, config.audio},
      text{
          {*sources.text, group.device(), precisions.type()}, config.text, group, spare_bytes(working_memory(), group)},
      text_digest{sources.text->fingerprint()},
      media_digest{sources.video->fingerprint() + sources.audio->fingerprint()},
      fingerprint{fingerprint_of(*this, sources)} {
  if (group.device().is_cuda()) vision.settle_if_it_fits(spare_bytes(working_memory(), group));
}

std::unique_ptr<Model> Model::load(const Plan& plan, const EngineOptions& options, const Placement& placement) {
  const std::optional<int> gpu = tensor::gpu_for(plan.machine, placement, options.share_gpu);
  const tensor::Mesh mesh{placement.rank, placement.peers};
  tensor::KernelFacts kernels = plan.trials(gpu, mesh.size()).choose(mesh);
  return loaded(plan, {mesh, tensor::open_device(gpu, options.cpu_threads), options.share_gpu}, std::move(kernels));
}

std::unique_ptr<Model> Model::load(const Plan& plan, tensor::Group group) {
  tensor::KernelFacts kernels = choose_kernels_again(plan, group);
  return loaded(plan, std::move(group), std::move(kernels));
}

bool Model::can_turn(const Plan& loaded, const Plan& other) const {
  if (other.precisions != precisions || other.synthetic != loaded.synthetic) return false;
  if (other.synthetic || other.checkpoint.root == loaded.checkpoint.root) return true;
  // The original layout has a copy of the shared parts for each partition. A load that keeps no values compares them.
  const Model dry{other.config,
                  Sources::stored(other.checkpoint, other.config),
                  {{0, Placement{}.peers}, at::kMeta},
                  precisions.widened()};
  return shared_sizes(dry.config) == shared_sizes(config) && dry.text_digest == text_digest &&
         dry.media_digest == media_digest;
}

void Model::turn_to(const Plan& plan) {
  partition.reset();
  encoded.prompts.shrink_to(0);
  kernels = choose_kernels_again(plan, group);
  const Sources sources = Sources::of(plan, group.device());
  config = plan.config;
  partition = std::make_unique<Partition>(config, sources, group, precisions);
  fingerprint = fingerprint_of(*this, sources);
}

void Model::check_kernels() const {
  const Dit& dit = partition->dit;
  const at::Device device = group.device();
  const at::ScalarType type = precisions.type();
  tensor::check_kernels_for(device, precisions);
  if (dit.is_sparse()) tensor::check_sparse_kernels(device, type);
  if (precisions.int8_decoder) tensor::check_int8_kernels(device, decoder_type(precisions, device));
}

void Model::fit_previewer(const Plan& plan) {
  if (group.rank() == 0 && !previewer)
    previewer.emplace(video.for_previews(), group.device(), plan.has_random_weights());
}

Tensor Model::preview(const Tensor& rows, const ClipSpec& spec) const {
  return previewer.value()(video_of({rows}, LatentShape::of(spec)).movedim(0, 3), spec);
}

WorkingMemory Model::working_memory() const {
  const auto value_bytes = static_cast<std::int64_t>(at::elementSize(precisions.type()));
  return WorkingMemory::of(config, partition->dit.is_sparse(), value_bytes, group.size());
}

Tensor video_of(const Latents& latents, const LatentShape& shape) {
  return latents.video.view({shape.frames, shape.height / 2, shape.width / 2, -1, 2, 2})
      .permute({3, 0, 1, 4, 2, 5})
      .reshape({-1, shape.frames, shape.height, shape.width});
}

Tensor audio_of(const Latents& latents) {
  return latents.audio.unflatten(0, {media_format.channels, -1}).transpose(1, 2);
}

}  // namespace backlot::h3
