#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "scheduler/base/error.hpp"
#include "storage/redis/url.hpp"

namespace backlot {

/// What Sentinels say of their primary.
struct SentinelView {
  RedisAddress primary;
  std::int64_t epoch = 0;     ///< Rises with each failover.
  int replicas = 0;           ///< All that they know, alive or not.
  bool failing_over = false;  ///< One of them may be promoting a replica in its place.
  int answered = 1;
  int asked = 1;

  /// Whether no other server can have been made the primary yet.
  bool is_settled() const { return !failing_over && 2 * answered >= asked; }
};

/// Asks all of a URL's Sentinels at once, each on a thread of its own. Any thread may call it.
class Sentinels {
public:
  Sentinels(const RedisUrl& url, const SentinelSettings& settings, std::chrono::milliseconds timeout);

  /// The latest of their views, from questions that were put after this call began. Callers share questions. A Sentinel
  /// that failed to answer the last one is not waited for, if enough others do. Throws if none answers.
  SentinelView ask();

private:
  struct Sentinel {
    RedisUrl url;
    std::int64_t answered = 0;  ///< The last round that it has answered or failed.
    std::optional<SentinelView> view;
    std::optional<Error> error;
  };

  void serve(Sentinel& sentinel, const std::stop_token& stop);
  bool has_heard_enough(std::int64_t round) const;

  const std::string name_;
  const std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::condition_variable_any asked_;
  std::condition_variable answered_;
  std::int64_t round_ = 0;
  std::list<Sentinel> sentinels_;
  std::vector<std::jthread> threads_;
};

}  // namespace backlot
