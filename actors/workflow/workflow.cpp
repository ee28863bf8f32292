#include "actors/workflow/workflow.hpp"

#include <algorithm>
#include <utility>

namespace backlot {

Workflow Workflow::extending(EarlierVideo earlier, int frames, StoredObject last_frame, JobRequest request) {
  Workflow workflow{
      .request = std::move(request), .follows = std::move(earlier), .tail = std::move(last_frame), .frames = frames};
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
  if (current->continued && tail_frames > 0) {
    shot.spec.add_tail(tail_frames, tail.value());
  } else if (const auto& start = current->continued ? tail : image) {
    shot.spec.add_keyframe(InputRole::first_frame, *start);
  }
  if (ending) {
    const auto cut = std::find_if(finished.rbegin(), finished.rend(), [](const Shot& each) { return !each.continued; });
    const auto shots_since_cut = current->continued ? cut - finished.rbegin() + 2 : 1;
    if (shots_since_cut == ending->shots) shot.spec.add_keyframe(InputRole::last_frame, ending->image);
  }
  shot.delivery = {current->first_frame, current->continued, session, follows};
  return shot;
}

void Workflow::finish_shot(const JobStatus& job) {
  frames += request.spec.frames - next().value().skipped_frames();
  finished.emplace_back(std::exchange(current, std::nullopt).value()).prompt.clear();
  tail = job.tail;
}

}  // namespace backlot
