#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

/// An operator's order that a host start no work. It stands until it is taken back, whatever restarts.
struct HostDrain {
  Instant at = 0;
  std::string by;
};

/// What Redis knows of hosts at one instant, by their names.
struct HostRecords {
  std::map<std::string, HostDrain> drains;
  /// Those that it renders, encodes, uploads or finishes.
  std::map<std::string, std::vector<std::string>> jobs;
};

/// Blocks and fails as JobStore does.
HostRecords read_host_records(ScriptRunner& scripts);

}  // namespace backlot
