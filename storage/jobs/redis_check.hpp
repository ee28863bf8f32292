#pragma once

#include <string>

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// What a Redis's settings mean for the jobs that it is to keep. Each is a sentence, or empty.
struct RedisCheck {
  std::string lossy;      ///< How it can lose jobs in a crash.
  std::string unchecked;  ///< What it would not say.
  std::string fragile;    ///< How one more failure would stop the service.
  int replicas = 0;       ///< That a write waits for.
};

/// Throws "redis_refused" if this Redis cannot keep jobs at all, and another code if it cannot at present.
RedisCheck check_redis(JobStore& store);

}  // namespace backlot
