#pragma once

#include "storage/jobs/job_store.hpp"

namespace backlot {

struct FollowedJob {
  std::string id;
  bool watch = false;  ///< Its previews are wanted, as by JobStore::watch.
};

/// The part of a job that changes.
struct JobNews {
  std::optional<JobStatus> status;  ///< None if it is deleted, or a later release has written it.
  int arrival_position = 0;
  bool deleted = false;
};

/// One for each job, in order. It blocks and fails as JobStore does.
std::vector<JobNews> read_news(ScriptRunner& scripts, const std::vector<FollowedJob>& jobs);

}  // namespace backlot
