#include <fmt/core.h>

#include "api/access/redaction.hpp"
#include "api/admin/routes.hpp"
#include "api/webhooks/routes.hpp"
#include "api/webhooks/standard.hpp"
#include "api/webhooks/webhook_actor.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

Json webhook_object(const Call& call, const Webhook& webhook) {
  Json deliveries = Json::array();
  for (const WebhookTry& delivery : webhook.log) {
    deliveries.push_back({{"at", delivery.at / 1000},
                          {"status", delivery.status == 0 ? Json{} : Json(delivery.status)},
                          {"error", delivery.error.empty() ? Json{} : Json(delivery.error)},
                          {"milliseconds", delivery.milliseconds}});
  }
  return {{"id", event_id(webhook.job)},
          {"object", "webhook"},
          {"job_id", webhook.job},
          {"tenant", webhook.tenant},
          {"url", url_shown_to(call.key, webhook.target.url)},
          {"state", webhook.state},
          {"next_try_at", webhook.state == WebhookState::pending ? Json(webhook.due_at / 1000) : Json{}},
          {"deliveries", deliveries}};
}

Answer answer_with_webhook(const Call& call, bool replay) {
  const bool any_tenant = call.request.path.starts_with("/admin/");
  const auto webhook =
      call.api.outbox.find(any_tenant ? std::nullopt : std::optional{call.tenant}, job_of_event(call.id), replay);
  if (webhook && replay && any_tenant) record_action(call, "webhook.replay", webhook->job);
  if (webhook) return http::json_response(webhook_object(call, *webhook));
  throw Failure{Blame::request, errc::not_found,
                fmt::format("There is no webhook for {}. One is made when a job that asked for it ends.", call.id)};
}

}  // namespace

Answer show_webhook(const Call& call) { return answer_with_webhook(call, false); }

Answer replay_webhook(const Call& call) { return answer_with_webhook(call, true); }

Answer list_webhooks(const Call& call) {
  PageRequest page = requested_page(call.request);
  if (page.after) page.after = job_of_event(*page.after);
  Json webhooks = Json::array();
  for (const Webhook& webhook : call.api.outbox.list(page)) webhooks.push_back(webhook_object(call, webhook));
  const bool full = !webhooks.empty() && std::ssize(webhooks) == page.limit;
  return http::json_response({{"data", webhooks}, {"next", full ? webhooks.back()["id"] : Json{}}});
}

Answer show_webhook_secret(const Call& call) {
  return http::json_response({{"webhook_secret", server_webhook_secrets(call.api).front()}});
}

}  // namespace backlot
