#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "storage/redis/subscription.hpp"

namespace backlot {

struct Child {
  std::string name;
  caf::actor actor;
  std::vector<std::string> topics;  ///< The hints that it wants.
  bool drains = false;              ///< It understands Drain.
  std::string channel;              ///< Where its hints come from, if it has one of its own.
};

/// Owns a process's actors. All that they know is in Redis, so the cure for one that dies is the cure for a crash:
/// the process exits and is started again. It never runs on with a part missing.
class Supervisor {
public:
  Supervisor();
  /// Ends the children, last first, and waits for them.
  ~Supervisor();

  caf::actor_system& system() { return *system_; }
  caf::actor adopt(Child child);
  const std::vector<Child>& children() const { return children_; }

  /// Starts passing hints to the children adopted so far. It listens only to the channels that they need.
  void relay_hints(RedisPrimary& redis);

  /// The first child that ended without being asked to.
  std::optional<std::string> casualty();

  /// Tells the children that drain to do so, and waits for them. False if some have not, a little after the deadline.
  bool drain(Clock::duration limit);

private:
  std::mutex mutex_;
  std::condition_variable child_ended_;
  std::optional<std::string> casualty_;
  int undrained_ = 0;
  bool draining_ = false;

  std::unique_ptr<caf::actor_system_config> config_;
  std::unique_ptr<caf::actor_system> system_;
  std::vector<Child> children_;
  std::list<Subscription> subscriptions_;
};

}  // namespace backlot
