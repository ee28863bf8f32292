#include "storage/jobs/outbox.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

struct WebhookList {
  std::vector<Webhook> webhooks;
};

BACKLOT_JSON_ENUM(WebhookState, "pending", "delivered", "failed")
BACKLOT_JSON(WebhookTry, at, status, error, milliseconds)
BACKLOT_JSON(Webhook, job, tenant, target, state, due_at, tries, log, claim)
BACKLOT_JSON(WebhookList, webhooks)

std::vector<Webhook> Outbox::claim(const std::vector<std::string>& sending, int limit, int per_endpoint) {
  const Json args{{"sending", sending},
                  {"limit", limit},
                  {"per_endpoint", per_endpoint},
                  {"nonce", scripts_.options().make_nonce()}};
  return scripts_.run("claim_webhooks", args).get<WebhookList>().webhooks;
}

std::string Outbox::body(const Webhook& webhook, const std::function<std::string(const Json&)>& render) {
  const Json args{{"job", webhook.job}};
  Json stored = scripts_.run("webhook_body", args);
  if (stored.contains("job")) stored = scripts_.run("webhook_body", args, render(stored["job"]));
  return stored["body"];
}

void Outbox::record(const Webhook& webhook, const WebhookTry& delivery, WebhookState state,
                    std::chrono::milliseconds delay) {
  scripts_.run("record_delivery", {{"job", webhook.job},
                                   {"claim", webhook.claim},
                                   {"delivery", delivery},
                                   {"state", state},
                                   {"delay_ms", delay.count()}});
}

std::optional<Webhook> Outbox::find(const std::optional<std::string>& tenant, const std::string& job, bool replay) {
  const WebhookList found = scripts_.run("find_webhook", {{"tenant", tenant}, {"job", job}, {"replay", replay}});
  return found.webhooks.empty() ? std::nullopt : std::optional{found.webhooks.front()};
}

std::vector<Webhook> Outbox::list(const PageRequest& page) {
  return scripts_.run("list_webhooks", {{"after", page.after}, {"limit", page.limit}}).get<WebhookList>().webhooks;
}

}  // namespace backlot
