#pragma once

#include "scheduler/policy/round.hpp"

/// When a group gives up the profile that it has for another.
namespace backlot {

/// Takes a group from jobs that would otherwise go first: for a profile that has waited long enough for one, or that
/// has a backlog and fewer groups than its equals.
void give_turn(Round& round, const Demand& demand);

/// Takes a group for a job that is too large for all the groups that its profile has.
void make_room(Round& round, const Demand& demand);

/// Reloads groups that the jobs of this level may have, for as long as that shortens their wait.
void reload_for(Round& round, const Demand& demand, Priority level);

}  // namespace backlot
