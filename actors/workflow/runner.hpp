#pragma once

#include <functional>

#include "actors/workflow/workflow.hpp"
#include "storage/jobs/session_store.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot {

/// Whom a workflow's jobs count for.
struct Customer {
  std::string tenant;
  Allowance allowance;
  std::optional<WebhookTarget> webhook;  ///< For the joined video.
  std::string key;                       ///< The id of the stored API key that its GPU-seconds count for, if any.
};

/// What a runner needs of the process that it is in.
struct WorkflowHost {
  JobStore& store;
  ObjectStore& objects;
  QueueLimits limits;
  std::function<Work(const JobRequest&)> work_of;
  /// Stores the workflow under its fence, or throws "session_taken" if another has taken it over.
  std::function<void()> save;
};

/// What has become of the current shot.
struct ShotNews {
  std::optional<JobStatus> finished;  ///< The workflow has taken it in.
  std::optional<Error> failure;
  bool over_quota = false;  ///< It could not be submitted, and the next look tries again.
};

/// Has a workflow's shots rendered and then joined. It knows nothing of any client.
///
/// The workflow is saved before each step that a successor must know of, and every step may be repeated, so after any
/// failure it is enough to call again. Everything here blocks, and throws Failures.
class WorkflowRunner {
public:
  WorkflowRunner(WorkflowHost host, const Customer& customer, Workflow& workflow)
      : host_{std::move(host)}, customer_{customer}, workflow_{workflow} {}

  /// Submits the current shot, if there is one and it has no job.
  ShotNews submit();

  /// Looks at the current shot's job. If `impatient`, one that no group has come for within a lease is given up.
  ShotNews follow(bool impatient);

  /// Stops the current shot, unless it has just finished. The next submit() starts it again.
  ShotNews stop();

  /// Joins the finished shots into an ordinary video, and then deletes them and their tail. Nothing if there were none.
  std::optional<Job> store_video(const SessionClaim& claim);

private:
  ShotNews submit_as_saved();

  WorkflowHost host_;
  const Customer& customer_;
  Workflow& workflow_;
};

/// For a write that found its workflow in other hands.
[[noreturn]] void throw_session_taken();

}  // namespace backlot
