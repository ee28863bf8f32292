#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "storage/redis/script_runner.hpp"

namespace backlot {

/// The jobs that are stored at one instant.
struct JobCounts {
  std::map<std::string, std::int64_t> states;
  bool exact = true;  ///< False until the janitor has seen the jobs that an earlier release ended or deleted.
};

/// Takes no longer with more jobs. Blocks and fails as JobStore does.
JobCounts count_jobs(ScriptRunner& scripts);

}  // namespace backlot
