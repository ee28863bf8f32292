#pragma once

#include "actors/runtime/actor.hpp"

namespace backlot {

/// An actor that hands each Task to the next free one of `threads` actors, which may block. A task that has waited
/// for longer than `patience` is run as overdue, so that a stalled dependency causes quick refusals, not a backlog.
caf::actor spawn_pool(caf::actor_system& system, const char* role, int threads, Clock::duration patience);

}  // namespace backlot
