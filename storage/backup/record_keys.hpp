#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/redis/connection.hpp"

namespace backlot::backup {

/// Whether the key is backlot's, and not one that passes: those of a backup, a restore or a wait for replicas.
bool is_record(std::string_view key);

/// One connection to backlot's keys. It never connects again, since a scan means nothing to another server.
class RecordKeys {
public:
  explicit RecordKeys(const RedisUrl& url);

  /// These throw a Failure if Redis refuses.
  RedisReply call(const std::vector<std::string_view>& command);
  void call_all(const std::vector<std::vector<std::string>>& commands);
  /// One of this folder's Lua scripts.
  RedisReply run(const std::string& script, const std::vector<std::string>& args);

  /// The next few records of a scan, which may be none. The cursor is "0" at first, and again at the end.
  std::vector<std::string> scan(std::string& cursor);
  bool has_records();

  /// Which process of Redis this is, if it tells. A proxy may change that under a connection.
  std::string server_id();

private:
  RedisReply accepted(RedisReply reply) const;

  RedisConnection connection_;
};

}  // namespace backlot::backup
