#include "actors/runtime/actor.hpp"

#include "actors/runtime/actor_activity.hpp"

namespace backlot {
namespace {

thread_local caf::actor_id running_actor = 0;

/// The time that an actor spends in one handler.
class HandlerScope {
public:
  HandlerScope(ActorActivity& activity, const logging::Subject& subject) : activity_{activity}, about_{subject} {
    running_actor = activity_.id;
    activity_.in_handler = true;
  }
  HandlerScope(const HandlerScope&) = delete;
  ~HandlerScope() {
    activity_.in_handler = false;
    running_actor = 0;
  }

private:
  ActorActivity& activity_;
  logging::About about_;
};

bool is_probe(caf::mailbox_element& message) { return message.content().match_elements<StatusProbe>(); }

}  // namespace

Error overdue_error() { return {Blame::dependency, errc::overloaded, "Redis or the object store is not keeping up"}; }

Actor::Actor(caf::actor_config& config, const char* role)
    : caf::event_based_actor{config},
      role_{role},
      subject_{logging::About::current()},
      activity_{std::make_shared<ActorActivity>(id(), running_actor, role)} {
  // CAF's own handler would drop the exception's text.
  set_exception_handler([this, role](caf::scheduled_actor*, std::exception_ptr& thrown) -> caf::error {
    const logging::About about{subject_};
    try {
      std::rethrow_exception(thrown);
    } catch (...) {
      logging::error("the {} actor failed: {}", role, current_error().message);
    }
    return caf::sec::runtime_error;
  });
}

caf::behavior Actor::make_behavior() {
  activity_->address = address();
  activity_->subject = subject_;
  register_actor(activity_);
  const HandlerScope scope{*activity_, subject_};
  return start().or_else([](const Continuation& continuation) { continuation.run(); },
                         [this](StatusProbe) { activity_->answer(details()); });
}

void Actor::enqueue(caf::mailbox_element_ptr message, caf::execution_unit* host) {
  if (!is_probe(*message)) ++activity_->arrived;
  if (intercept(*message)) {
    ++activity_->taken;
    return;
  }
  caf::event_based_actor::enqueue(std::move(message), host);
}

caf::invoke_message_result Actor::consume(caf::mailbox_element& message) {
  if (is_probe(message)) return caf::event_based_actor::consume(message);
  ++activity_->taken;
  const HandlerScope scope{*activity_, subject_};
  return caf::event_based_actor::consume(message);
}

bool Actor::cleanup(caf::error&& reason, caf::execution_unit* host) {
  unregister_actor(*activity_);
  return caf::event_based_actor::cleanup(std::move(reason), host);
}

void Actor::set_subject(logging::Subject subject) {
  subject_ = std::move(subject);
  logging::About::change(subject_);
  const std::lock_guard lock{activity_->mutex};
  activity_->subject = subject_;
}

void Actor::may_block_for(Clock::duration time) {
  const std::lock_guard lock{activity_->mutex};
  activity_->allowance = time;
}

void Actor::after(Clock::duration delay, std::function<void()> action) {
  delayed_anon_send(handle(), std::chrono::duration_cast<std::chrono::microseconds>(delay),
                    Continuation{std::move(action)});
}

void Actor::every(Clock::duration period, std::function<void()> action) {
  after(period, [this, period, action = std::move(action)] {
    action();
    every(period, action);
  });
}

void Outage::note(const std::optional<Error>& error) {
  if (error && !ongoing_) logging::warning("{}: {}; retrying", subject_, error->message);
  if (!error && ongoing_) logging::info("{}: working again", subject_);
  ongoing_ = error.has_value();
}

void Outage::attempt(const std::function<void()>& action) {
  try {
    action();
    note(std::nullopt);
  } catch (const Failure& failure) {
    note(failure.error());
  }
}

}  // namespace backlot
