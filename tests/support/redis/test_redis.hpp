#pragma once

#include <string>

#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"
#include "tests/support/files.hpp"
#include "workers/group/process.hpp"

namespace backlot::test {

/// A real redis-server that keeps nothing on disk, and whose scripts read a clock that the test sets.
class TestRedis {
public:
  TestRedis();

  /// Empties it, and sets the clock back to its start.
  void reset();
  void advance(std::int64_t ms);
  Instant now() const { return now_; }
  RedisReply call(const std::vector<std::string_view>& command) { return connection_->call(command); }

  /// Takes the copy of the keys that a replica would have now.
  void replicate();
  /// Goes back to that copy, as a new server to which nobody is connected.
  void fail_over();

  /// For the stores that are made `with_replica`: whether the replica confirms.
  std::function<bool()> replica;

  /// `cut` is a piece of the scripts' source that `paste` takes the place of.
  JobStore store(std::chrono::milliseconds lease, const std::string& cut = {}, const std::string& paste = {},
                 bool with_replica = false);

private:
  TempDir folder_;
  RedisUrl url_{.socket = folder_ / "socket"};
  Process server_;
  std::optional<RedisConnection> connection_;
  Instant now_ = 0;
  int nonces_ = 0;
};

}  // namespace backlot::test
