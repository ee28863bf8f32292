#include "workers/models/h3/diagnosis.hpp"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>
#include <torch/headeronly/version.h>

#include "workers/engine/merge.hpp"
#include "workers/models/h3/model.hpp"
#include "workers/models/h3/recipe.hpp"
#include "workers/tensor/gpus.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {
namespace {

using Facts = std::map<std::string, std::string>;

Facts software(bool with_gpu) {
  Facts facts = with_gpu ? tensor::gpu_software() : Facts{};
  facts["libtorch"] = TORCH_VERSION;
  return facts;
}

void add_model(const Plan& plan, const Recipe& recipe, Facts& facts) {
  facts["model"] = plan.synthetic ? "synthetic" : plan.checkpoint.root.string();
  facts["precision"] = name_of(plan.precisions.model);
  if (plan.precisions.int8_attention) facts["attention_precision"] = "int8";
  if (plan.precisions.int8_decoder) facts["decoder_precision"] = "int8";
  facts["attention"] = plan.sparse ? fmt::format("sparse at {}", plan.config.dit.sparsity) : "dense";
  if (!plan.config.ladder.empty()) facts["ladder"] = fmt::format("{}", fmt::join(plan.config.ladder, ", "));
  if (!plan.adapter) return;
  // Not canonical: in a hub cache the link names the commit, and its target does not.
  facts["adapter"] = std::filesystem::absolute(plan.adapter->file).string();
  if (plan.beneath) facts["adapter_beneath"] = std::filesystem::absolute(plan.beneath->file).string();
  facts["adapter_strength"] = fmt::format("{}", recipe.adapter_strength);
  if (recipe.adapter_alpha) facts["adapter_alpha"] = fmt::format("{}", *recipe.adapter_alpha);
}

struct Tally {
  int tensors = 0;
  std::int64_t device_values = 0;
  std::int64_t host_bytes = 0;
};

/// Hands out shapes without values, and counts them.
class TalliedWeights final : public tensor::WeightSource {
public:
  TalliedWeights(Sources::Source stored, bool gates, Tally& tally)
      : stored_{std::move(stored)}, gates_{gates}, tally_{tally} {}

  bool has(const std::string& name) override { return is_gate(name) ? gates_ : stored_ && stored_->has(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home home) override {
    // A gate that the checkpoint lacks comes from the adapter, which the plan has checked.
    const bool is_stored = stored_ && (!is_gate(name) || stored_->has(name));
    const at::ScalarType type = is_stored ? stored_->read(name, shape, home).scalar_type() : at::kBFloat16;
    const std::int64_t values = c10::multiply_integers(shape);
    ++tally_.tensors;
    if (home == tensor::Home::device) tally_.device_values += values;
    if (home == tensor::Home::host) tally_.host_bytes += values * static_cast<std::int64_t>(at::elementSize(type));
    return at::empty(shape, at::TensorOptions{type}.device(at::kMeta));
  }

  std::string fingerprint() const override { return {}; }

private:
  static bool is_gate(const std::string& name) { return name.ends_with("to_gate_compress.weight"); }

  Sources::Source stored_;  ///< Null for synthetic weights.
  bool gates_;
  Tally& tally_;
};

void weigh(const Plan& plan, Diagnosis& found) {
  Tally text;
  Tally dit;
  Tally video;
  Tally audio;
  Tally encoders;
  Sources sources = plan.synthetic ? Sources{} : Sources::stored(plan.checkpoint, plan.config);
  for (auto [source, tally] :
       {std::pair{&sources.text, &text}, std::pair{&sources.dit, &dit}, std::pair{&sources.video, &video},
        std::pair{&sources.audio, &audio}, std::pair{&sources.reference_video, &encoders},
        std::pair{&sources.reference_audio, &encoders}}) {
    *source = std::make_unique<TalliedWeights>(std::move(*source), plan.sparse, *tally);
  }
  // There are no values to round here.
  const Model model{plan.config, sources, {{0, Placement{}.peers}, at::kMeta}, plan.precisions.widened()};

  const auto width = static_cast<std::int64_t>(at::elementSize(plan.precisions.type()));
  const std::int64_t wide = sizeof(float);
  found.tensors = text.tensors + dit.tensors + video.tensors + audio.tensors + encoders.tensors;
  found.host_bytes = text.host_bytes + dit.host_bytes + video.host_bytes + audio.host_bytes;
  found.divided_bytes = model.text.weight_bytes();
  const std::int64_t video_width = plan.machine.gpus.empty() ? wide : width;
  found.rank_bytes = dit.device_values * width + video.device_values * video_width +
                     (audio.device_values + encoders.device_values) * wide;
  if (const VideoConfig& sizes = plan.config.video; plan.precisions.int8_decoder) {
    found.rank_bytes -= sizes.layers * sizes.width() * sizes.width() * (4 + 3 * sizes.ffn_factor) * (video_width - 1);
  }
  if (const DitConfig& sizes = plan.config.dit; plan.precisions.dit_rounding() != tensor::Rounding::none) {
    found.rank_bytes -=
        sizes.layers * sizes.width * ((plan.sparse ? 5 : 4) * sizes.heads * sizes.head_size + 3 * sizes.ffn_width);
  }
  const WorkingMemory working = model.working_memory();
  found.reserve_bytes = working.caches;
  found.clip_bytes = working.for_any_clip(1) - working.caches;
}

}  // namespace

RankSetup describe(const EngineOptions& options, const Placement& placement) {
  const Plan plan = Plan::of(options);
  const std::optional<int> gpu = plan.gpu_for(placement, options.share_gpu);
  RankSetup setup{.gpu = gpu ? plan.machine.gpus[*gpu].name : "", .facts = software(gpu.has_value())};
  add_model(plan, Recipe::of(options.parameters), setup.facts);
  return setup;
}

Diagnosis diagnose(const EngineOptions& options) {
  Diagnosis found{.facts = software(options.device != "cpu")};
  if (options.device != "cpu") {
    const tensor::GpuList visible = tensor::visible_gpus();
    for (const tensor::GpuInfo& gpu : visible.gpus) found.gpus.push_back({gpu.name, gpu.memory_bytes});
    found.why_no_gpu = visible.why_none;
    const tensor::GpuAbilities abilities = tensor::gpu_abilities();
    found.driver_cuda = abilities.driver_cuda;
    found.runtime_cuda = abilities.runtime_cuda;
    found.own_kernels = abilities.own_kernels;
    found.peers = abilities.peers;
  }

  EngineOptions possible = options;
  if (found.gpus.empty()) possible.device = "cpu";
  try {
    const Plan plan = Plan::of(possible);
    add_model(plan, Recipe::of(options.parameters), found.facts);
    if (plan.is_demo()) found.facts["toy"] = "demo";
    if (plan.has_random_weights() && !plan.synthetic) found.facts["toy"] = "random";
    if (!plan.machine.warnings.empty())
      found.facts["warnings"] = fmt::format("{}", fmt::join(plan.machine.warnings, "\n"));
    found.group_sizes = plan.machine.group_sizes;
    Tokenizer::load(plan.checkpoint.tokenizer());
    weigh(plan, found);
  } catch (const Failure& failure) {
    found.fault = failure.error();
  }
  return found;
}

}  // namespace backlot::h3
