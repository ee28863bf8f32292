#pragma once

#include "actors/runtime/supervisor.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot {

/// Stands for the lead under `name`, and schedules while it has it.
void start_scheduler(Supervisor& supervisor, JobStore& store, const std::string& name, SchedulingPolicy policy);

}  // namespace backlot
