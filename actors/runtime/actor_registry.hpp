#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

enum class ActorState { idle, busy, stuck };

struct ActorReport {
  std::uint64_t id = 0;
  std::uint64_t parent = 0;  ///< 0: the process's supervisor.
  std::string role;
  ActorState state = ActorState::idle;
  double silent_seconds = 0;  ///< For which it has left a probe unanswered.
  std::int64_t backlog = 0;
  std::int64_t messages = 0;
  int restarts = 0;
  std::string detail;
  std::string job;
  std::string group;
};

struct ProcessIdentity {
  std::string id;
  std::string role;  ///< serve or worker.
  std::string host;
  int pid = 0;
  std::int64_t started_at = 0;  ///< In Unix seconds.
};

/// A process's actors, each after its parent.
struct ProcessStatus {
  int version = 1;
  ProcessIdentity process;
  std::vector<ActorReport> actors;
};

/// How long an actor or a process may be silent: a lease, but several probes at least.
inline std::chrono::milliseconds actor_patience(std::chrono::milliseconds lease) {
  return std::max(lease, std::chrono::milliseconds{4000});
}

/// Describes the actors of this process as of their last answers, and calls the roll again. One that has not answered
/// for `patience` is stuck. Any thread may call it, and it waits for no actor.
ProcessStatus process_status(const ProcessIdentity& process, std::chrono::milliseconds patience);

BACKLOT_DECLARE_JSON(ActorState);
BACKLOT_DECLARE_JSON(ActorReport);
BACKLOT_DECLARE_JSON(ProcessIdentity);
BACKLOT_DECLARE_JSON(ProcessStatus);

}  // namespace backlot
