#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "storage/redis/connection.hpp"

namespace backlot {

class Sentinels;

/// The braces keep all keys in one slot of a Redis Cluster.
constexpr std::string_view redis_key_prefix = "{backlot}:";

/// What was last seen of the server that the URL leads to.
struct RedisStanding {
  enum class State { unreachable, replica, unconfirmed, primary };
  State state = State::unreachable;
  int replicas = 0;
  int replicas_needed = 0;  ///< To confirm a write.
};

const char* name_of(RedisStanding::State state);

struct PrimaryOptions {
  std::chrono::milliseconds timeout;
  bool lossy = false;  ///< A new primary may serve with neither a replica nor a synced log.
  /// For simulation: stands in for one replica, and says whether it has all that has been written.
  std::function<bool()> replica;
};

/// Connections to whichever server is the primary. Any thread may call it, and it blocks.
///
/// Each new connection asks its server who it is, and so does one connection every second. All are dropped when the
/// server turns out to be another or a replica, or when one of them fails, since the URL may lead elsewhere by now.
///
/// Unless the URL gives a number, a write needs one replica: always with Sentinels, and otherwise from when one is
/// first seen. A new primary that has none yet may serve alone if it syncs each write, as any lone server may.
class RedisPrimary {
public:
  /// A connection on loan. One that is not given back is closed.
  struct Link {
    std::unique_ptr<RedisConnection> redis;
    RedisAddress address;
    std::int64_t batch = 0;
  };

  RedisPrimary(RedisUrl url, PrimaryOptions options);
  ~RedisPrimary();

  const RedisUrl& url() const { return url_; }

  /// Throws as RedisConnection does, and for a replica.
  Link borrow();
  void give_back(Link link);
  void drop_connections();

  /// Rises with each server that may lack writes of the one before it.
  std::int64_t number() const { return number_; }
  RedisStanding standing() const;
  bool needs_replicas() const { return standing().replicas_needed > 0; }

  /// Returns once no failover can take back what the server had when this was called. Otherwise it throws.
  void confirm(Link& link);
  /// Throws if the last confirmation failed and one still would, so that nothing is written in vain.
  void expect_confirmation(Link& link);
  /// The count of changes to jobs, as of the last confirmation.
  std::int64_t confirmed_changes() const { return confirmed_changes_; }

private:
  using Clock = std::chrono::steady_clock;

  std::optional<Link> take_spare();
  bool is_due_for_a_look();
  RedisAddress locate();
  bool inspect(Link& link);
  void await_replicas(Link& link, std::chrono::milliseconds patience);
  void require_settled(const Link& link, int replicas_reached);
  void lose_touch(RedisStanding::State state);

  const RedisUrl url_;
  const PrimaryOptions options_;
  std::unique_ptr<Sentinels> sentinels_;
  std::atomic<std::int64_t> number_ = 0;
  std::atomic<std::int64_t> confirmed_changes_ = 0;
  std::atomic<bool> in_doubt_ = false;  ///< The last confirmation failed.

  mutable std::mutex mutex_;
  std::vector<Link> spares_;
  std::int64_t batch_ = 0;  ///< Links of an earlier one are not taken back.
  RedisStanding standing_;
  std::optional<std::string> history_;
  Clock::time_point looked_at_;
  std::optional<RedisAddress> address_;  ///< As the Sentinels last gave it.
  int known_replicas_ = 0;               ///< To them.
};

}  // namespace backlot
