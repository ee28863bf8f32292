#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "actors/runtime/log.hpp"
#include "actors/runtime/share.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {

using Clock = std::chrono::steady_clock;

/// Code for the receiver to run as one of its handlers: a timer, or what follows a Task.
struct Continuation {
  std::function<void()> run;
};

/// Blocking work for a pool. If it has waited too long for a thread, it is told so and should only report that.
struct Task {
  std::function<void(bool overdue)> run;
  Party party;
  /// If set, this is called instead when it has waited too long only for its own party's other tasks.
  std::function<void()> turn_away;
};

/// See storage/redis/subscription.hpp.
struct Hint {
  std::string topic;
  std::string subject;
};

/// Finish or hand back what is in hand, by the deadline, and then quit.
struct Drain {
  Clock::time_point deadline;
};

}  // namespace backlot

// No message leaves its process, so none needs to be serialisable.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Continuation)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Task)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Hint)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Drain)

namespace backlot {

/// Sends without a sender. CAF would otherwise end the sender when the receiver has already quit.
template <class Message>
void tell(const caf::actor& receiver, Message message) {
  caf::anon_send(receiver, std::move(message));
}

/// What an overdue Task reports.
Error overdue_error();

/// What came of a Task.
template <class Value>
struct Outcome {
  Value value{};
  std::optional<Error> error;
};

/// What an actor may tell operators of itself.
struct ActorDetails {
  std::string detail;
  int waiting = 0;  ///< Work that has left its mailbox and is not begun.
  int restarts = 0;
};

struct ActorActivity;

/// The base of our actors: a list of handlers, timers, and a way to get blocking work done elsewhere.
///
/// Each is in the status, under the actor whose handler spawned it. It starts with that handler's subject in the log.
class Actor : public caf::event_based_actor {
public:
  const char* name() const override { return role_; }

  using caf::event_based_actor::consume;
  using caf::event_based_actor::enqueue;
  void enqueue(caf::mailbox_element_ptr message, caf::execution_unit* host) final;
  caf::invoke_message_result consume(caf::mailbox_element& message) final;
  bool cleanup(caf::error&& reason, caf::execution_unit* host) final;

protected:
  Actor(caf::actor_config& config, const char* role);

  /// Runs first, and returns the handlers.
  virtual caf::message_handler start() = 0;
  virtual ActorDetails details() const { return {}; }
  /// Runs on the sender's thread, at any time. True keeps the message from the mailbox.
  virtual bool intercept(caf::mailbox_element& /*message*/) { return false; }

  /// For its lines in the log, and those of the work that it offloads. Call it from start() or a handler.
  void set_subject(logging::Subject subject);

  /// For one that waits on others by design: it is stuck only when it has been silent for this much longer.
  void may_block_for(Clock::duration time);

  caf::actor handle() { return caf::actor{this}; }
  void after(Clock::duration delay, std::function<void()> action);
  void every(Clock::duration period, std::function<void()> action);

  /// Runs `work` on one of the pool's threads, then `then(Outcome)` here, unless this actor has quit by then. So
  /// `work` must not touch the actor, and `then` may.
  template <class Work, class Then>
  void offload(const caf::actor& pool, Work work, Then then, Party party = {}) {
    tell(pool,
         Task{[work = std::move(work), then = std::move(then), self = handle(), subject = subject_](bool overdue) {
                const logging::About about{subject};
                Outcome<std::invoke_result_t<const Work&>> outcome;
                try {
                  if (overdue) throw Failure{overdue_error()};
                  outcome.value = work();
                } catch (...) {
                  outcome.error = current_error();
                }
                tell(self, Continuation{[then, outcome = std::move(outcome)] { then(outcome); }});
              },
              std::move(party)});
  }

private:
  caf::behavior make_behavior() final;

  const char* role_;
  logging::Subject subject_;
  std::shared_ptr<ActorActivity> activity_;
};

/// Logs a recurring error when it starts and when it ends, rather than on every try.
class Outage {
public:
  explicit Outage(std::string subject) : subject_{std::move(subject)} {}
  void note(const std::optional<Error>& error);
  /// Notes how the action went. A Failure goes no further.
  void attempt(const std::function<void()>& action);

private:
  std::string subject_;
  bool ongoing_ = false;
};

}  // namespace backlot
