#include "workers/engine/survey.hpp"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>
#include <torch/headeronly/version.h>

#include "workers/engine/machine.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::tensor {
namespace {

Facts software(bool with_gpu) {
  Facts facts = with_gpu ? gpu_software() : Facts{};
  facts["libtorch"] = TORCH_VERSION;
  return facts;
}

class TalliedWeights final : public WeightSource {
public:
  TalliedWeights(std::unique_ptr<WeightSource> stored, Tally& tally) : stored_{std::move(stored)}, tally_{tally} {}

  bool has(const std::string& name) override { return stored_ && stored_->has(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, Home home) override {
    const at::ScalarType type = stored_ ? stored_->read(name, shape, home).scalar_type() : at::kBFloat16;
    const std::int64_t values = c10::multiply_integers(shape);
    tally_.shapes[name] = shape.vec();
    if (home == Home::device) tally_.device_values += values;
    if (home == Home::host) tally_.host_bytes += values * static_cast<std::int64_t>(at::elementSize(type));
    return at::empty(shape, at::TensorOptions{type}.device(at::kMeta));
  }

  std::string fingerprint() const override { return {}; }

private:
  std::unique_ptr<WeightSource> stored_;
  Tally& tally_;
};

}  // namespace

RankSetup setup_of(const MachineInfo& machine, const Placement& placement, bool share_gpu) {
  const std::optional<int> gpu = gpu_for(machine, placement, share_gpu);
  return {.gpu = gpu ? machine.gpus[*gpu].name : "", .facts = software(gpu.has_value())};
}

void add_precisions(const Precisions& precisions, Facts& facts) {
  facts["precision"] = name_of(precisions.model);
  if (precisions.int8_attention) facts["attention_precision"] = "int8";
  if (precisions.int8_decoder) facts["decoder_precision"] = "int8";
}

void add_adapter_facts(const Adapter& adapter, const Parameters& parameters, Facts& facts) {
  // Not canonical: in a hub cache the link names the commit, and its target does not.
  facts["adapter"] = std::filesystem::absolute(adapter.file).string();
  facts["adapter_strength"] = fmt::format("{}", adapter.strength);
  if (const auto alpha = parameters.number("adapter_alpha")) facts["adapter_alpha"] = fmt::format("{}", *alpha);
}

void add_machine_info(const MachineInfo& machine, Diagnosis& found) {
  if (!machine.warnings.empty()) found.facts["warnings"] = fmt::format("{}", fmt::join(machine.warnings, "\n"));
  found.defaults = machine.defaults;
  found.group_sizes = machine.group_sizes;
}

Diagnosis survey(const EngineOptions& options, const std::function<void(const EngineOptions&, Diagnosis&)>& examine) {
  Diagnosis found{.facts = software(options.device != "cpu")};
  if (options.device != "cpu") {
    const GpuList visible = visible_gpus();
    for (const GpuInfo& gpu : visible.gpus) found.gpus.push_back({gpu.name, gpu.memory_bytes});
    if (!visible.gpus.empty()) found.facts["gpu_generation"] = std::to_string(visible.gpus.front().generation);
    found.why_no_gpu = visible.why_none;
    const GpuAbilities abilities = gpu_abilities();
    found.driver_cuda = abilities.driver_cuda;
    found.runtime_cuda = abilities.runtime_cuda;
    found.own_kernels = abilities.own_kernels;
    found.peers = abilities.peers;
  }

  EngineOptions possible = options;
  if (found.gpus.empty()) possible.device = "cpu";
  try {
    examine(possible, found);
  } catch (const Failure& failure) {
    found.fault = failure.error();
  }
  return found;
}

std::unique_ptr<WeightSource> tallied_weights(std::unique_ptr<WeightSource> stored, Tally& tally) {
  return std::make_unique<TalliedWeights>(std::move(stored), tally);
}

}  // namespace backlot::tensor
