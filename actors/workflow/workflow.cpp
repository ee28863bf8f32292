#include "actors/workflow/workflow.hpp"

#include <utility>

namespace backlot {

Workflow Workflow::extending(EarlierVideo earlier, int frames, StoredObject last_frame, JobRequest request) {
  Workflow workflow{.request = std::move(request),
                    .follows = std::move(earlier),
                    .last_frame = std::move(last_frame),
                    .frames = frames};
  workflow.add_shot(workflow.request.spec.prompt, true);
  return workflow;
}

void Workflow::add_shot(std::string prompt, bool continued) {
  invariant(!current, "a workflow has one shot under way");
  current = {.prompt = std::move(prompt), .continued = continued, .first_frame = frames};
}

std::optional<JobRequest> Workflow::next() const {
  if (!current) return std::nullopt;
  JobRequest shot = request;
  shot.spec.prompt = current->prompt;
  shot.spec.seed += finished.size();
  if (const auto& start = current->continued ? last_frame : image)
    shot.spec.add_keyframe(InputRole::first_frame, *start);
  shot.delivery = {current->first_frame, current->continued, session, follows};
  return shot;
}

void Workflow::finish_shot(const JobStatus& job) {
  Shot& shot = finished.emplace_back(std::exchange(current, std::nullopt).value());
  shot.prompt.clear();
  frames += request.spec.frames - (shot.continued ? 1 : 0);
  last_frame = job.last_frame;
}

}  // namespace backlot
