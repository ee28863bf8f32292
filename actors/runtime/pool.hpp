#pragma once

#include "actors/runtime/actor.hpp"

namespace backlot {

struct PoolSettings {
  int threads = 1;  ///< That one party can have.
  Clock::duration patience{};
  bool shared = false;         ///< It runs tenants' tasks, and so has some more threads in reserve.
  bool heavy = false;          ///< Its tasks compete for cores or for Redis, so in company a party gets fewer threads.
  bool in_background = false;  ///< Its threads give way to the process's others.
};

/// An actor that hands each Task to one of its actors, which may block, in the order of turn_queue.hpp. A task that has
/// waited for longer than `patience` is run as overdue, so that a stalled dependency causes quick refusals, not a
/// backlog.
caf::actor spawn_pool(caf::actor_system& system, const char* role, const PoolSettings& settings);

/// For the process's own tasks.
inline caf::actor spawn_pool(caf::actor_system& system, const char* role, int threads, Clock::duration patience) {
  return spawn_pool(system, role, {threads, patience});
}

}  // namespace backlot
