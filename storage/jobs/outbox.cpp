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
  Json args{{"sending", sending}, {"per_endpoint", per_endpoint}, {"nonce", scripts_.options().make_nonce()}};
  std::vector<Webhook> claimed;
  for (bool more = true; more;) {
    args["limit"] = limit - std::ssize(claimed);
    const Json slice = scripts_.run("claim_webhooks", args);
    WebhookList found = slice;
    for (const Webhook& webhook : found.webhooks) args["sending"].push_back(webhook.job);
    std::ranges::move(found.webhooks, std::back_inserter(claimed));
    more = slice["more"];
  }
  return claimed;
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
  std::vector<Webhook> found;
  for (std::optional<std::string> after = page.after;;) {
    const Json slice = scripts_.run("list_webhooks", {{"after", after}, {"limit", page.limit - std::ssize(found)}});
    for (const Json& webhook : slice["webhooks"]) found.push_back(webhook.get<Webhook>());
    if (!slice.contains("next")) return found;
    after = slice["next"].get<std::string>();
  }
}

}  // namespace backlot
