#include "actors/runtime/supervisor.hpp"

#include <algorithm>
#include <map>

#include <caf/actor_system_config.hpp>

namespace backlot {

Supervisor::Supervisor() : config_{std::make_unique<caf::actor_system_config>()} {
  // Handlers are short, and CAF's work-stealing threads would poll while the service is idle.
  config_->set("scheduler.policy", caf::atom("sharing"));
  config_->set("scheduler.max-threads", 2);
  system_ = std::make_unique<caf::actor_system>(*config_);
}

Supervisor::~Supervisor() {
  subscriptions_.clear();
  for (; !children_.empty(); children_.pop_back()) {
    caf::anon_send_exit(children_.back().actor, caf::exit_reason::user_shutdown);
  }
  system_.reset();
}

caf::actor Supervisor::adopt(Child child) {
  if (const std::lock_guard lock{mutex_}; child.drains) ++undrained_;
  child.actor->attach_functor([this, name = child.name, drains = child.drains](const caf::error& reason) {
    const std::lock_guard lock{mutex_};
    if (drains) --undrained_;
    if (!casualty_ && (reason || !draining_)) casualty_ = name;
    child_ended_.notify_all();
  });
  return children_.emplace_back(std::move(child)).actor;
}

void Supervisor::relay_hints(RedisPrimary& redis) {
  std::map<std::string, std::vector<Child>> audiences;
  for (const Child& child : children_) {
    if (!child.topics.empty())
      audiences[child.channel.empty() ? hint_channel(redis.url()) : child.channel].push_back(child);
  }
  for (const auto& [channel, audience] : audiences) {
    subscriptions_.emplace_back(redis, channel,
                                [children = audience](std::string_view topic, std::string_view subject) {
                                  for (const Child& child : children) {
                                    if (std::ranges::find(child.topics, topic) == child.topics.end()) continue;
                                    tell(child.actor, Hint{std::string{topic}, std::string{subject}});
                                  }
                                });
  }
}

std::optional<std::string> Supervisor::casualty() {
  const std::lock_guard lock{mutex_};
  return casualty_;
}

bool Supervisor::drain(Clock::duration limit) {
  constexpr std::chrono::seconds time_to_hand_back{3};
  const Drain drain{Clock::now() + limit};
  std::unique_lock lock{mutex_};
  draining_ = true;
  for (const Child& child : children_) {
    if (child.drains) tell(child.actor, drain);
  }
  return child_ended_.wait_until(lock, drain.deadline + time_to_hand_back, [&] { return undrained_ == 0; });
}

}  // namespace backlot
