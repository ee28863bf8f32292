#pragma once

#include <map>
#include <mutex>

#include "actors/runtime/actor_registry.hpp"

namespace backlot {

/// The last status of every process, as this API node heard it. Any thread may use it.
class ActorStatuses {
public:
  struct Entry {
    ProcessStatus status;
    double silent_seconds = 0;
    bool silent = false;  ///< For too long: it is dead, frozen or cut off. Its actors count as stuck.
  };

  ActorStatuses(ProcessIdentity own, std::chrono::milliseconds patience) : own_{std::move(own)}, patience_{patience} {}

  /// Takes the subject of a reporter's hint.
  void hear(const std::string& hint);

  /// This process first, which needs no Redis.
  std::vector<Entry> entries();

private:
  struct Heard {
    std::chrono::steady_clock::time_point at;
    std::string status;  ///< Parsed only if someone asks.
  };

  const ProcessIdentity own_;
  const std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::map<std::string, Heard> heard_;
  std::chrono::steady_clock::time_point tidied_at_;
};

}  // namespace backlot
