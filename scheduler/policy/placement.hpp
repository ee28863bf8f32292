#pragma once

#include "scheduler/policy/round.hpp"

namespace backlot {

/// Gives the profile's jobs of this standing or better to the groups that have it loaded.
void place_jobs(Round& round, Demand& demand, Priority level);

}  // namespace backlot
