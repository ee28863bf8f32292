#pragma once

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// What JobStore::submit_takes() would answer now, with nothing written. If it would accept them, there is no job.
JobAnswer rehearse_submit(ScriptRunner& scripts, std::span<const NewJob> jobs, const QueueLimits& limits);

}  // namespace backlot
