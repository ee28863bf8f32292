#pragma once

#include <atomic>
#include <mutex>

#include "actors/runtime/actor.hpp"

namespace backlot {

/// The status's question. The answer is a call of ActorActivity::answer.
struct StatusProbe {};

/// What an actor shares with the status, which must be able to describe one that is stuck.
struct ActorActivity {
  caf::actor_id id = 0;
  caf::actor_id parent = 0;
  const char* role = "";
  caf::actor_addr address;

  std::atomic<std::int64_t> arrived = 0;  ///< Probes are not counted.
  std::atomic<std::int64_t> taken = 0;
  std::atomic<bool> in_handler = false;

  std::mutex mutex;                           ///< For the rest.
  std::optional<Clock::time_point> asked_at;  ///< Of the probe that it has yet to answer.
  Clock::duration allowance{};
  ActorDetails details;
  logging::Subject subject;

  void answer(ActorDetails new_details);
};

void register_actor(const std::shared_ptr<ActorActivity>& activity);
void unregister_actor(const ActorActivity& activity);

}  // namespace backlot

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::StatusProbe)
