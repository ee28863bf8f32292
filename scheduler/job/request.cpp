#include "scheduler/job/request.hpp"

namespace backlot {

std::vector<StoredObject> JobRequest::objects() const {
  std::vector<StoredObject> all;
  for (const Input& input : spec.inputs)
    all.push_back(input.object);  // NOLINT(performance-inefficient-vector-operation)
  if (delivery.follows) all.push_back(delivery.follows->copy);
  if (!plan) return all;
  for (const PlannedShot& shot : plan->shots) {
    if (shot.copy) all.push_back(*shot.copy);
    for (const Input& input : shot.spec.inputs) all.push_back(input.object);
  }
  for (const SoundCue& cue : plan->soundtrack) all.push_back(cue.file);
  return all;
}

}  // namespace backlot
