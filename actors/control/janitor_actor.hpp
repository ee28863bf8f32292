#pragma once

#include <atomic>

#include "actors/runtime/supervisor.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/jobs/pairing.hpp"

namespace backlot {

/// Removes jobs whose retention has run out, and the objects that nothing needs, but only while the deployment has
/// custody of its store. Any number may run at once.
void start_janitor(Supervisor& supervisor, JobStore& store, ObjectStore& objects, Retention retention,
                   const std::atomic<Custody>& custody);

}  // namespace backlot
