#pragma once

#include "storage/redis/script_runner.hpp"

namespace backlot {

/// Which finished jobs stay as they are.
struct PackingPolicy {
  int spared = 1000;                ///< The latest, from which a new scheduler learns how long jobs take.
  std::chrono::milliseconds age{};  ///< Those that ended less than so long ago.
};

/// Packs a few of the finished jobs, oldest first, and says how many. They read as before, in a quarter of the memory.
/// Any number of processes may call it. It blocks and fails as JobStore does.
int pack_some_jobs(ScriptRunner& scripts, const PackingPolicy& policy);

}  // namespace backlot
