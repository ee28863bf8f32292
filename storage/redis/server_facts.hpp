#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/redis/connection.hpp"

namespace backlot {

/// One line of a reply to INFO. Empty if the server did not give it.
std::string info_field(const std::string& info, const std::string& name);

/// Empty if the server did not give it. Managed services often hide CONFIG.
std::string redis_setting(RedisConnection& redis, std::string_view name);

struct Replication {
  bool is_replica = false;
  int replicas = 0;     ///< That are in step with it.
  std::string history;  ///< Changes at a restart and at a promotion. Empty if it is hidden.
};

Replication replication_of(RedisConnection& redis);

/// The settings that have a server sync each write to its log.
struct LogSettings {
  std::vector<std::string> lacking;  ///< As redis.conf would have them.
  std::vector<std::string> hidden;
};

LogSettings log_settings_of(RedisConnection& redis);

}  // namespace backlot
