#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {

inline constexpr std::chrono::milliseconds simulated_lease{4000};

struct SimulationResult {
  std::vector<std::string> findings;  ///< Broken promises.
  std::string trace;                  ///< Every job's history.
  std::map<std::string, int> counts;  ///< How often each fault fired, and each thing happened.
};

/// Runs the real scheduler, groups, attempts, sequences and scripts on one thread, with models of ranks, sinks and
/// clients, and with time, delay, loss, duplication, pauses, crashes and failovers all drawn from `seed`. Then the
/// faults stop, and everything must end.
SimulationResult simulate(TestRedis& redis, JobStore& store, std::uint64_t seed);

}  // namespace backlot::test
