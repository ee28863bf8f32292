#pragma once

#include <functional>
#include <optional>

#include "ops/backlot/client/http.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/client/progress.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

/// Thrown after SIGINT.
struct Interrupted : std::exception {};

/// A client for work that takes hours. Each request is sent again until the server is back, for up to ten minutes, so
/// it must be safe to repeat. A server that has never answered is not waited for.
class PatientClient {
public:
  PatientClient(const Endpoint& endpoint, ProgressDisplay& display) : http_{endpoint}, display_{display} {}

  /// The first reply that is no outage. Throws Interrupted, or a Failure if none comes.
  Reply ask(const std::function<Reply(Http&)>& request);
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

private:
  const InterruptGuard interrupts_;
  Http http_;
  ProgressDisplay& display_;
  bool has_answered_ = false;
};

bool is_gone(const Reply& reply);

/// Whether the server read an order and turned it down, so that nothing has come of this or an earlier try.
bool is_rejection(const Reply& reply);

}  // namespace backlot::client
