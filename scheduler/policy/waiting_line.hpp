#pragma once

#include <map>
#include <optional>
#include <string>

#include "scheduler/policy/fair_queue.hpp"

namespace backlot {

/// How far into a queue the scheduler looks, so that a round costs the same however long the queue is.
inline constexpr int horizon = 1000;

using TenantCounts = std::map<std::string, int>;

/// One profile's waiting jobs that could start now, in their order.
class WaitingLine {
public:
  WaitingLine(const FairQueue& queue, Instant now) : walk_{queue, now}, now_{now} {}

  /// The same until pop(), unless its tenant reaches its limit of running jobs.
  std::optional<FairQueue::Turn> head(const TenantCounts& on_gpus);
  void pop() { head_.reset(); }

private:
  FairQueue::Walk walk_;
  Instant now_;
  std::optional<FairQueue::Turn> head_;
  int seen_ = 0;
};

}  // namespace backlot
