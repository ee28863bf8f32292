#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/runtime/company.hpp"

namespace backlot {

struct PoolSettings {
  int threads = 1;  ///< That one party can have.
  Clock::duration patience{};
  /// Set if it runs tenants' tasks. It then has some more threads in reserve.
  std::shared_ptr<Company> tenants;
  bool heavy = false;          ///< Its tasks compete for cores or for Redis, so in company a party gives way.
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
