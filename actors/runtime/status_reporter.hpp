#pragma once

#include "actors/runtime/actor_registry.hpp"
#include "actors/runtime/supervisor.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot {

/// Publishes the process's status every second, as the hint "census ID JSON", and "census ID " when it stops.
void start_reporter(Supervisor& supervisor, JobStore& store, const ProcessIdentity& process);

}  // namespace backlot
