#include "scheduler/job/features.hpp"

namespace backlot {

Features needs_of(const JobRequest& request) {
  Features needs;
  if (!request.family.empty()) needs.insert(family_feature(request.family));
  for (const Input& input : request.spec.inputs) needs.insert(input_feature(input.role));
  for (const auto& [name, value] : request.spec.parameters.values) needs.insert(parameter_feature(name));
  if (!request.spec.loras.empty()) needs.insert(lora_feature);
  return needs;
}

}  // namespace backlot
