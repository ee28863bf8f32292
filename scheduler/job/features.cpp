#include "scheduler/job/features.hpp"

namespace backlot {

std::set<std::string> shared_inputs_of(const JobRequest& request) {
  std::set<std::string> keys;
  for (StoredObject& object : request.objects()) {
    if (object.key.starts_with(shared_input_prefix)) keys.insert(std::move(object.key));
  }
  return keys;
}

int record_version_of(const JobRequest& request) {
  const bool can_be_held = request.plan || request.pause_after_step > 0 || !request.formats.empty();
  const bool has_company = request.is_shot() || !request.batch.empty() || !shared_inputs_of(request).empty();
  return can_be_held || has_company ? 2 : 1;
}

Features needs_of(const JobRequest& request) {
  Features needs;
  if (!request.family.empty()) needs.insert(family_feature(request.family));
  for (const Input& input : request.spec.inputs) needs.insert(input_feature(input.role));
  for (const auto& [name, value] : request.spec.parameters.values) needs.insert(parameter_feature(name));
  if (!request.spec.loras.empty()) needs.insert(lora_feature);
  if (record_version_of(request) == 2) needs.insert(version_2_feature);
  return needs;
}

}  // namespace backlot
