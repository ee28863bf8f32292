#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "ops/backlot/client/http.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/client/progress.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

/// Thrown after SIGINT.
struct Interrupted : std::exception {};

/// For how long a request is sent again.
struct Patience {
  std::chrono::seconds outage{600};
  std::chrono::seconds first_contact{0};                       ///< For a server that has never been reached.
  std::string advice = "run the same command later to go on";  ///< For when an outage lasts longer.
};

/// Hears what a request was for, and why it is sent again.
using RetryListener = std::function<void(std::string_view purpose, const Error& cause)>;

/// A client for work that takes hours. Each request is sent again until the server is back, so it must be safe to
/// repeat. It keeps to Retry-After and x-should-retry.
class PatientClient {
public:
  PatientClient(const Endpoint& endpoint, ProgressDisplay& display, Patience patience = {})
      : http_{endpoint}, display_{display}, patience_{std::move(patience)} {}

  /// The first reply that is no outage. Throws Interrupted, or a Failure if none comes.
  /// `purpose` follows "trying again to", for the user.
  Reply ask(const std::function<Reply(Http&)>& request, std::string_view purpose = {});
  /// Nothing if the server does not have it, or no longer.
  std::optional<Json> find(const std::string& path);
  /// Does nothing to what has ended or is gone.
  void cancel(const std::string& path);

  /// Throws a Failure unless the reply is a success, with a JSON object.
  Json object_in(const Reply& reply) const;
  Error refusal_in(const Reply& reply) const;
  /// Waits between two looks at the work.
  static void pause();

  const std::string& url() const { return http_.url(); }

  RetryListener on_retry;

private:
  const InterruptGuard interrupts_;
  Http http_;
  ProgressDisplay& display_;
  Patience patience_;
  bool was_reached_ = false;
  bool has_told_of_pace_ = false;
};

bool is_gone(const Reply& reply);

/// Whether the server read an order and turned it down, so that nothing has come of this or an earlier try.
bool is_rejection(const Reply& reply);

}  // namespace backlot::client
