#pragma once

#include <functional>

#include "storage/jobs/job_store.hpp"

namespace backlot {

enum class WebhookState { pending, delivered, failed };

/// One try at a receiver.
struct WebhookTry {
  Instant at = 0;
  int status = 0;     ///< 0 if no reply came.
  std::string error;  ///< Then, why.
  int milliseconds = 0;
};

/// The announcement of one job's end. The script that ends the job writes it.
struct Webhook {
  std::string job;
  std::string tenant;
  WebhookTarget target;
  WebhookState state = WebhookState::pending;
  Instant due_at = 0;
  int tries = 0;  ///< Since it was queued or replayed.
  std::vector<WebhookTry> log;
  std::string claim;
};

/// Webhooks in Redis. Any number of senders may share it. It blocks and fails as JobStore does.
class Outbox {
public:
  explicit Outbox(ScriptRunner& scripts) : scripts_{scripts} {}

  /// Renews the claims on `sending` (by job) for a lease, and claims up to `limit` more, but never so many that this
  /// sender has over `per_endpoint` on their way to one host and port.
  std::vector<Webhook> claim(const std::vector<std::string>& sending, int limit, int per_endpoint);

  /// The same text for every delivery, whoever sends it: `render` is used only the first time. It is given a Job,
  /// or a Batch under "batch".
  std::string body(const Webhook& webhook, const std::function<std::string(const nlohmann::json&)>& render);

  /// Ends the claim. A webhook that stays pending is due again after `delay`.
  void record(const Webhook& webhook, const WebhookTry& delivery, WebhookState state, std::chrono::milliseconds delay);

  /// With no tenant, any tenant's is found.
  std::optional<Webhook> find(const std::optional<std::string>& tenant, const std::string& job, bool replay = false);
  /// Newest job first.
  std::vector<Webhook> list(const PageRequest& page);

private:
  ScriptRunner& scripts_;
};

BACKLOT_DECLARE_JSON(WebhookState);

}  // namespace backlot
