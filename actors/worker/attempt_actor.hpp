#pragma once

#include "actors/worker/worker.hpp"

namespace backlot {

/// Sees one attempt at a job through: keeps its lease, feeds its sink, saves its resume points, and records how it
/// ended. It quits once Redis has that record. `leased_at` is a time no later than the lease's start.
caf::actor spawn_attempt(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& group,
                         Clock::time_point leased_at);

}  // namespace backlot
