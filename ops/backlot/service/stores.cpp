#include "ops/backlot/service/stores.hpp"

#include <thread>

#include "actors/runtime/actor.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "ops/backlot/service/host.hpp"
#include "storage/jobs/redis_check.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

RedisUrl start_redis(const ServiceOptions& options, std::optional<PrivateRedis>& private_redis) {
  if (options.workers || options.redis.empty() || options.store.empty()) create_private_folder(options.data_dir);
  if (!options.redis.empty()) return RedisUrl::parse(options.redis);
  return private_redis.emplace(fs::absolute(options.data_dir) / "redis", options.throwaway).url();
}

/// Redis may be starting too, or still reading its log.
RedisCheck await_redis(JobStore& store) {
  const Clock::time_point deadline = Clock::now() + 5s;
  for (Outage outage{"start"};; std::this_thread::sleep_for(100ms)) {
    try {
      return check_redis(store);
    } catch (const Failure& failure) {
      const Error& error = failure.error();
      if (error.code == errc::redis_refused) throw;
      if (error.code != errc::redis_loading && Clock::now() > deadline) {
        throw Failure{error.blame, error.code, error.message + "; check --redis, and that the server is running"};
      }
      outage.note(error);
    }
  }
}

void require_safe_redis(JobStore& store, bool allow_lossy) {
  const RedisCheck check = await_redis(store);
  if (!check.unchecked.empty()) logging::warning("{}", check.unchecked);
  if (!check.fragile.empty()) logging::warning("{}", check.fragile);
  if (check.lossy.empty()) return;
  if (allow_lossy) return logging::warning("{}", check.lossy);
  throw Failure{Blame::request, errc::redis_refused,
                check.lossy + "; set that, give it replicas, or pass --allow-lossy-redis to take the risk"};
}

std::unique_ptr<ObjectStore> open_objects(const ServiceOptions& options, JobStore& jobs) {
  require_safe_redis(jobs, options.allow_lossy_redis);
  const std::string url = options.store_url();
  if (options.store.empty()) {
    create_private_folder(url);
    // If it is from a release that left it open to all.
    std::error_code ignored;
    if (fs::exists(fs::path{url} / owner_key, ignored)) fs::permissions(url, fs::perms::owner_all, ignored);
  }
  return open_object_store(url);
}

}  // namespace

Stores::Stores(const ServiceOptions& options)
    : jobs{start_redis(options, private_redis),
           {.lease = std::chrono::milliseconds{std::llround(options.lease_seconds * 1000)},
            .lossy = options.allow_lossy_redis}},
      objects{open_objects(options, jobs)},
      pairing{jobs.scripts(), *objects, store_name(options)} {}

}  // namespace backlot
