#include "scheduler/job/provenance.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

Json provenance_of(const Capabilities& model) {
  const bool recorded = !model.weights.empty();
  const auto known = [&](const auto& value) { return recorded ? Json(value) : Json{}; };
  return {{"weights", known(model.weights)},     {"fingerprint", model.fingerprint},
          {"precision", known(model.precision)}, {"adapters", known(model.adapters)},
          {"speedups", known(model.speedups)},   {"version", known(model.version)}};
}

}  // namespace backlot
