#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "scheduler/base/json_fwd.hpp"
#include "storage/redis/primary.hpp"

namespace backlot {

struct StoreOptions {
  std::chrono::milliseconds lease{10'000};
  std::chrono::milliseconds timeout{2'000};
  bool lossy = false;  ///< As PrimaryOptions'.
  /// For simulation: replaces the scripts' clock, or takes a check out to see that its absence is noticed.
  std::function<std::string(std::string source)> edit_script;
  std::function<std::string()> make_nonce;  ///< Random, unless a simulation must replay.
  std::function<bool()> replica;            ///< As PrimaryOptions'.
};

/// Runs the Lua scripts of scripts/ on the primary. Any thread may call it, and it blocks.
///
/// Where writes need replicas, a script's answer is held back until they have what it wrote and saw. That leaves out
/// a script with a line "-- Needs no replica: ...", and one that only reads, unless it calls `require_confirmed`.
///
/// After a Failure with the code "redis_no_reply" the script may have run, or may run yet. After any other it has not.
class ScriptRunner {
public:
  ScriptRunner(RedisUrl url, StoreOptions options);

  const RedisUrl& url() const { return primary_.url(); }
  const StoreOptions& options() const { return options_; }
  RedisPrimary& primary() { return primary_; }

  /// `text` reaches the script untouched, as ARGV[3].
  nlohmann::json run(const std::string& name, nlohmann::json args, std::string_view text = {});
  /// Waits for no replica.
  RedisReply call(const RedisCommand& command);
  /// Throws unless a write would be acknowledged now, as far as replicas go.
  void require_replicas();

private:
  enum class Kind { reads, routine, writes };
  struct Script {
    std::string source;
    std::string sha1;
    Kind kind;
  };
  using Exchange = std::function<RedisReply(RedisConnection&)>;

  RedisReply exchange(bool confirmed, const Exchange& talk);
  RedisReply exchange_once(bool confirmed, const Exchange& talk);

  StoreOptions options_;
  RedisPrimary primary_;
  std::map<std::string, Script> scripts_;
};

}  // namespace backlot
