#pragma once

#include "actors/worker/worker.hpp"

namespace backlot {

/// Runs an Attempt (attempt.hpp) and its sink. It quits once Redis has the attempt's end.
/// `leased_at` is a time no later than the lease's start.
caf::actor spawn_attempt(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& group,
                         Clock::time_point leased_at, int fleet_size);

}  // namespace backlot
