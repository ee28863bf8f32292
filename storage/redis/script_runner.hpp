#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "storage/redis/connection.hpp"

namespace backlot {

/// The braces keep all keys in one slot of a Redis Cluster.
constexpr std::string_view redis_key_prefix = "{backlot}:";

struct StoreOptions {
  std::chrono::milliseconds lease{10'000};
  std::chrono::milliseconds timeout{2'000};
  /// For simulation: replaces the scripts' clock, or takes a check out to see that its absence is noticed.
  std::function<std::string(std::string source)> edit_script;
  std::function<std::string()> make_nonce;  ///< Random, unless a simulation must replay.
};

/// Runs the Lua scripts of scripts/ on a pool of connections. Any thread may call it, and it blocks.
///
/// After a Failure with the code "redis_no_reply" the script may have run, or may run yet. After any other it has not.
class ScriptRunner {
public:
  ScriptRunner(RedisUrl url, StoreOptions options);

  const RedisUrl& url() const { return url_; }
  const StoreOptions& options() const { return options_; }

  /// `text` reaches the script untouched, as ARGV[3].
  nlohmann::json run(const std::string& name, nlohmann::json args, std::string_view text = {});
  RedisReply call(const std::vector<std::string_view>& command);

private:
  struct Script {
    std::string source;
    std::string sha1;
  };

  std::unique_ptr<RedisConnection> connect();

  RedisUrl url_;
  StoreOptions options_;
  std::map<std::string, Script> scripts_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<RedisConnection>> spare_connections_;
};

}  // namespace backlot
