#include "storage/jobs/redis_check.hpp"

#include <fmt/format.h>

#include "storage/redis/sentinels.hpp"
#include "storage/redis/server_facts.hpp"
#include "storage/redis/subscription.hpp"

namespace backlot {
namespace {

/// What would stop the service, short of two failures.
std::string weak_points(const RedisUrl& url, const RedisStanding& standing) {
  std::vector<std::string> points;
  if (standing.replicas_needed > 0 && standing.replicas <= standing.replicas_needed) {
    points.push_back(fmt::format("has no replica to spare (writes need {})", standing.replicas_needed));
  }
  if (url.sentinels) {
    const SentinelView view = Sentinels{url, *url.sentinels, std::chrono::seconds{1}}.ask();
    if (view.answered < 3) points.push_back(fmt::format("has fewer than 3 Sentinels that answer ({})", view.answered));
  }
  return fmt::format("{}", fmt::join(points, " and "));
}

}  // namespace

RedisCheck check_redis(JobStore& store) {
  ScriptRunner& scripts = store.scripts();
  const RedisPrimary::Link link = scripts.primary().borrow();
  RedisConnection& redis = *link.redis;
  const std::string name = "Redis at " + redis.where();
  const auto refuse = [&](const std::string& reason) {
    return Failure{Blame::dependency, errc::redis_refused, name + " " + reason};
  };

  const std::string info = redis.call({"INFO"}).text;
  const std::string version = info_field(info, "redis_version");
  if (!version.empty() && std::stoi(version) < 7) {
    throw refuse(fmt::format("is version {}; backlot needs 7.0 or later", version));
  }
  std::string eviction = info_field(info, "maxmemory_policy");
  if (eviction.empty()) eviction = redis_setting(redis, "maxmemory-policy");
  if (!eviction.empty() && eviction != "noeviction") {
    const char* const loss = eviction.starts_with("volatile") ? "records that expire, such as drains" : "jobs";
    throw refuse(fmt::format("has maxmemory-policy {}, which could drop {}; set it to noeviction", eviction, loss));
  }
  store.overview();
  if (const RedisReply hint = redis.call({"PUBLISH", hint_channel(store.url()), "hello "}); hint.is_error) {
    throw refuse(fmt::format("does not let this user publish ({}); its ACL needs &{{backlot}}:*", hint.text));
  }
  scripts.require_replicas();

  const RedisStanding standing = scripts.primary().standing();
  RedisCheck check{.replicas = standing.replicas_needed};
  // A write that replicas have is safe without a log.
  LogSettings log = check.replicas > 0 ? LogSettings{} : log_settings_of(redis);
  if (eviction.empty()) log.hidden.insert(log.hidden.begin(), "maxmemory-policy");
  if (!log.lacking.empty()) {
    check.lossy =
        fmt::format("{} can lose accepted jobs in a crash, since it lacks {}", name, fmt::join(log.lacking, " and "));
  }
  if (!log.hidden.empty()) {
    check.unchecked =
        fmt::format("{} hides some of its settings, so these were not checked: {}", name, fmt::join(log.hidden, ", "));
  }
  if (const std::string points = weak_points(store.url(), standing); !points.empty()) {
    check.fragile = fmt::format("{} {}, so one failure can stop the service", name, points);
  }
  return check;
}

}  // namespace backlot
