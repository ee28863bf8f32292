#pragma once

#include <memory>
#include <optional>

#include "ops/backlot/service/options.hpp"
#include "ops/backlot/service/private_redis.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/jobs/pairing.hpp"

namespace backlot {

/// The Redis and the object store that the options name, open, and with the Redis found fit to keep jobs. Throws a
/// Failure that says what to change.
struct Stores {
  explicit Stores(const ServiceOptions& options);

  std::optional<PrivateRedis> private_redis;
  JobStore jobs;
  std::unique_ptr<ObjectStore> objects;
  Pairing pairing;
};

}  // namespace backlot
