#pragma once

#include "actors/runtime/supervisor.hpp"
#include "actors/worker/loadable_profiles.hpp"
#include "actors/worker/worker.hpp"

namespace backlot {

/// Keeps one group of ranks loaded with the profile that the scheduler wants, reports it to Redis, and runs the jobs
/// that it is granted. `identity` gives the report's id and host.
void start_group(Supervisor& supervisor, const Worker& worker, const GroupReport& identity,
                 const LoadableProfiles& profiles);

}  // namespace backlot
