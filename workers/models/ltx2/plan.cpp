#include "workers/models/ltx2/plan.hpp"

#include <cmath>
#include <numeric>
#include <regex>

#include <c10/util/accumulate.h>
#include <fmt/core.h>

#include "workers/engine/adapter_reader.hpp"
#include "workers/engine/hub.hpp"
#include "workers/engine/survey.hpp"
#include "workers/models/ltx2/dit.hpp"
#include "workers/models/ltx2/ltx2.hpp"
#include "workers/models/ltx2/names.hpp"

namespace backlot::ltx2 {
namespace {

/// The release's video stream is 4,096 wide.
constexpr std::int64_t widest_toy = 512;

/// The transformer shares its video's heads out.
std::vector<int> group_sizes_for(const DitConfig& config) {
  std::vector<int> sizes;
  for (int size = 1; size <= 8; size *= 2) {
    if (config.video.heads.count % size == 0) sizes.push_back(size);
  }
  return sizes;
}

/// Values stay near unit variance, as a trained model's do: a GPU's speed depends on its data.
tensor::Normal plausible(const std::string& name, at::IntArrayRef shape) {
  const auto has = [&](std::string_view piece) { return name.find(piece) != std::string::npos; };
  if (name == "latents_std") return {1, 0.1};
  if (name.ends_with("filter")) return {1.0 / static_cast<double>(shape.back()), 0.01};
  if (name.ends_with("registers")) return {0, 1};
  if (shape.size() == 1 || has("table"))
    return {has("norm") && name.ends_with("weight") && !has("language_model") ? 1.0 : 0.0, 0.1};
  // The sound is then seldom clipped. The picture is faint noise, whose MP4 is about three times as large as a real
  // clip's: at full strength it would be thirty times, and the encoder's time would hide the engine's.
  const double gain = has("convs2") ? 0.3 : name.starts_with("decoder.conv_out") && shape.size() == 5 ? 0.04 : 1;
  return {0, gain / std::sqrt(c10::multiply_integers(shape.slice(1)))};
}

}  // namespace

Plan Plan::of(const EngineOptions& options) {
  // Of a checkpoint, random weights need only the tokenizer.
  Plan plan{.checkpoint = Checkpoint::find(options.model, options.revision), .synthetic = options.synthetic_weights};
  if (!plan.synthetic) plan.config = plan.checkpoint.config;
  const ModelConfig& config = plan.config;
  plan.machine.group_sizes = group_sizes_for(config.dit);
  plan.precisions = tensor::fit_to_machine(family(), options, plan.machine);
  plan.lineup = tensor::Lineup::of(options.parameters, plan.precisions, !plan.machine.gpus.empty());

  plan.machine.defaults = defaults_of(
      {!config.dit.video.modulates_text, config.distilled, config.upsampler.has_value(), config.dit.layers});
  plan.machine.tokenizer_folder = plan.checkpoint.tokenizer;
  plan.defaults = family().request_defaults(options.parameters.over(plan.machine.defaults->parameters));
  if (config.distilled && !config.upsampler) {
    plan.machine.warnings.push_back(
        fmt::format("there is no latent upsampler at {}, so clips have one stage, at full size; put it there for two",
                    plan.checkpoint.upsampler_place.string()));
  }

  if (const std::string adapter = options.parameters.text("adapter"); !adapter.empty()) {
    plan.adapter = std::make_shared<tensor::Adapter>(
        read_adapter(tensor::find_adapter(adapter).path, options.parameters.number("adapter_strength").value_or(1),
                     options.parameters.number("adapter_alpha"), config.dit, plan.machine.warnings));
  }
  return plan;
}

tensor::KernelTrials Plan::trials(std::optional<int> gpu, int ranks) const {
  using enum tensor::cuda::Activation;
  const std::int64_t length = LatentShape::of({.size = {1920, 1088}, .frames = 121}).video_rows();
  const Heads& heads = config.dit.video.heads;
  const auto product = [&](std::int64_t in, std::int64_t out, tensor::cuda::Activation then) {
    return tensor::ProductShape{length / ranks, in * heads.width(), out * heads.width(), then, /*biased=*/true};
  };
  const tensor::ServedShapes shapes{
      {1, length, tensor::ServedShapes::heads_at_once(heads.count, ranks), heads.size},
      {product(1, 3, none), product(1, 1, none), product(1, 4, gelu), product(4, 1, none)}};
  return tensor::KernelTrials::on(gpu, lineup, lineup.contests(shapes, precisions));
}

bool Plan::has_random_weights() const { return synthetic || config.dit.video.heads.width() <= widest_toy; }

MachineInfo machine_info(const EngineOptions& options) { return Plan::of(options).machine; }

tensor::Adapter read_adapter(const std::filesystem::path& path, double strength, std::optional<double> alpha,
                             const DitConfig& config, std::vector<std::string>& warnings) {
  // A load without values tells which parameters there are.
  tensor::Tally tally;
  const auto shapes_only = tallied_weights(nullptr, tally);
  const Dit dry{tensor::LayerStore{{*shapes_only, at::kMeta, at::kBFloat16}}, config, {}};

  const tensor::AdapterFile file = tensor::AdapterFile::open(path);
  if (std::regex_search(file.name, std::regex{"distilled[-_]lora", std::regex::icase})) {
    tensor::throw_bad_file(
        path,
        "by its name it is a distillation, which would double a distilled model's, and which an undistilled one would "
        "run with the wrong noise levels; use a distilled checkpoint without it");
  }
  tensor::AdapterScale scale{file, alpha};
  tensor::Adapter adapter = tensor::read_adapter(file, scale, strength, {tally.shapes, original_dit_name});
  if (const auto warning = scale.warning()) warnings.push_back(*warning);
  return adapter;
}

Sources Sources::stored(const Checkpoint& checkpoint) {
  const auto open = [](const Checkpoint::Part& part) {
    return tensor::renamed_weights(tensor::stored_weights(part.stem), part.stored_name);
  };
  return {open(checkpoint.text),
          open(checkpoint.connectors),
          open(checkpoint.dit),
          open(checkpoint.video),
          checkpoint.upsampler ? open(*checkpoint.upsampler) : nullptr,
          open(checkpoint.audio),
          open(checkpoint.vocoder)};
}

std::string Sources::fingerprint() const {
  return text->fingerprint() + connectors->fingerprint() + dit->fingerprint() + video->fingerprint() +
         (upsampler ? upsampler->fingerprint() : "") + audio->fingerprint() + vocoder->fingerprint();
}

Sources Sources::of(const Plan& plan, at::Device device) {
  Sources sources = plan.synthetic ? Sources{} : stored(plan.checkpoint);
  for (Source* source : sources.all()) {
    if (plan.synthetic) *source = tensor::random_weights(device, plausible);
  }
  if (plan.adapter) sources.dit = tensor::merged_weights(std::move(sources.dit), plan.adapter, device);
  return sources;
}

}  // namespace backlot::ltx2
