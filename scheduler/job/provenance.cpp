#include "scheduler/job/provenance.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

Json provenance_of(const Capabilities& model, const ClipSpec& spec) {
  std::vector<std::string> speedups = model.speedups;
  for (const std::string& speedup : spec.speedups) {
    if (std::ranges::count(speedups, speedup) == 0) speedups.push_back(speedup);
  }
  std::vector<AppliedAdapter> adapters = model.adapters;
  for (const Lora& lora : spec.loras) adapters.push_back({lora.name, lora.weights.sha256, lora.scale});
  const bool recorded = !model.weights.empty();
  const auto known = [&](const auto& value) { return recorded ? Json(value) : Json{}; };
  return {{"weights", known(model.weights)}, {"fingerprint", model.fingerprint}, {"precision", known(model.precision)},
          {"adapters", known(adapters)},     {"speedups", known(speedups)},      {"version", known(model.version)}};
}

}  // namespace backlot
