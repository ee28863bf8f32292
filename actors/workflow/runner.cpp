#include "actors/workflow/runner.hpp"

#include <limits>
#include <utility>

#include "actors/workflow/joining.hpp"
#include "storage/jobs/budgets.hpp"

namespace backlot {
namespace {

void discard(ObjectStore& objects, const StoredObject& object) {
  try {
    objects.remove(object.key);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it goes with the workflow's other objects.
  }
}

}  // namespace

void throw_session_taken() {
  throw Failure{Blame::dependency, errc::session_taken, "This session has moved to another connection."};
}

ShotNews WorkflowRunner::submit() {
  if (!workflow_.current || !workflow_.current->job.empty()) return {};
  workflow_.current->job = new_job_id();
  return submit_as_saved();
}

ShotNews WorkflowRunner::submit_as_saved() {
  host_.save();
  NewJob job{.id = workflow_.current->job,
             .request = workflow_.next().value(),
             .allowance = customer_.allowance,
             .key = customer_.key};
  job.work = host_.work_of(job.request);
  // A full queue of ordinary jobs must not stall a workflow, which adds only one.
  constexpr std::int64_t unlimited = std::numeric_limits<std::int32_t>::max();
  return {.over_quota = !host_.store.submit(job, {unlimited, unlimited, host_.limits.retention}).job};
}

ShotNews WorkflowRunner::follow(bool impatient) {
  std::optional<Shot>& shot = workflow_.current;
  if (!shot || shot->job.empty()) return {};
  const std::optional<Job> job = host_.store.find(std::nullopt, shot->job).job;
  if (!job) return submit_as_saved();

  const JobStatus& status = job->status;
  if (status.video) {
    if (workflow_.tail) discard(host_.objects, *workflow_.tail);
    workflow_.finish_shot(status);
    return {.finished = status};
  }
  if (impatient && status.attempts == 0 && wall_clock() - status.created_at > host_.store.lease().count()) {
    host_.store.remove(customer_.tenant, status.id);
    shot.reset();
  } else if (status.state == JobState::cancelled && std::exchange(shot->stopping, false)) {
    shot->job.clear();
  } else if (status.ended()) {
    return {.failure = status.error};
  } else if (status.held()) {
    require_budget(host_.store.scripts(), customer_.key);  // Nobody waits a month for a segment.
  }
  return {};
}

ShotNews WorkflowRunner::stop() {
  std::optional<Shot>& shot = workflow_.current;
  const bool submitted = shot && !shot->job.empty();
  if (submitted) shot->stopping = true;
  host_.save();  // The job may be a new owner's by now.
  if (!submitted) return {};

  ShotNews news;
  if (const std::optional<Job> job = host_.store.cancel(customer_.tenant, shot->job).job; job && job->status.video) {
    news = follow(false);
  } else {
    shot->job.clear();
    shot->stopping = false;
  }
  host_.save();
  return news;
}

std::optional<Job> WorkflowRunner::store_video(const SessionClaim& claim) {
  if (workflow_.finished.empty()) return std::nullopt;
  if (!host_.store.find(std::nullopt, workflow_.video).job) join_shots(host_, claim, customer_, workflow_);
  std::optional<Job> video = host_.store.find(std::nullopt, workflow_.video).job;
  if (!video) return std::nullopt;
  for (const Shot& shot : workflow_.finished) host_.store.remove(customer_.tenant, shot.job);
  if (workflow_.tail) discard(host_.objects, *workflow_.tail);
  return video;
}

}  // namespace backlot
