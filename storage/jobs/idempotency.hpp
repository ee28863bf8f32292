#pragma once

#include <optional>
#include <string>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

struct KeyedJob {
  Job job;
  std::string digest;  ///< The NewJob's.
};

/// What Redis files a tenant's idempotency key under.
std::string stored_key(const std::string& tenant, const std::string& key);

/// The job that a tenant submitted with this idempotency key, while that job is kept. It blocks.
std::optional<KeyedJob> find_keyed_job(ScriptRunner& scripts, const std::string& tenant, const std::string& key);

}  // namespace backlot
