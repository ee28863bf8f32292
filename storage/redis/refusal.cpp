#include "storage/redis/refusal.hpp"

#include <fmt/core.h>

namespace backlot {

Failure redis_failure(std::string_view where, ErrorCode code, std::string_view reason) {
  return {Blame::dependency, code, fmt::format("Redis at {}: {}", where, reason)};
}

Failure redis_refusal(std::string_view where, const std::string& reply) {
  const auto with = [&](ErrorCode code, std::string_view remedy) {
    return redis_failure(where, code, fmt::format("{} {}", reply, remedy));
  };
  if (reply.starts_with("NOAUTH"))
    return with(errc::redis_refused, "Put the password in --redis: redis://:PASSWORD@host.");
  if (reply.starts_with("NOPERM")) return with(errc::redis_refused, "The user needs: ~{backlot}:* &{backlot}:* +@all.");
  if (reply.starts_with("OOM"))
    return with(errc::redis_full, "(raise maxmemory, delete videos, or set --retention-hours)");
  if (reply.starts_with("MISCONF")) return with(errc::disk_full, "(free some of its disk, and read its log)");
  if (reply.starts_with("NOREPLICAS")) return with(errc::redis_unavailable, "(start its replicas)");
  if (reply.starts_with("MOVED"))
    return with(errc::redis_unavailable, "(a Cluster's redirections are not followed: name that node in --redis)");
  if (reply.starts_with("LOADING")) return with(errc::redis_loading, "");
  if (reply.starts_with("NEWER")) return with(errc::newer_record, "(a later release wrote it: upgrade this process)");
  return with(errc::redis_unavailable, "");
}

bool is_demotion(std::string_view reply) {
  return reply.starts_with("READONLY") || reply.starts_with("MASTERDOWN") || reply.starts_with("MOVED");
}

}  // namespace backlot
