#include "api/webhooks/webhook_actor.hpp"

#include <random>
#include <set>

#include <fmt/chrono.h>

#include "actors/runtime/log.hpp"
#include "api/batches/routes.hpp"
#include "api/outbound/outbound.hpp"
#include "api/videos/video_object.hpp"
#include "api/webhooks/standard.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr int most_at_once = 256;
constexpr int most_per_endpoint = 16;

/// OpenAI's event, with Standard Webhooks' timestamp and the whole object.
std::string event_text(const Webhook& webhook, const std::string& type, Instant ended_at, const Json& data) {
  const std::time_t ended = ended_at / 1000;
  return to_text({{"id", event_id(webhook.job)},
                  {"object", "event"},
                  {"type", type},
                  {"created_at", ended},
                  {"timestamp", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(ended))},
                  {"data", data}});
}

std::string event_body(const ApiContext& api, const Webhook& webhook, const KeySecret& reader, const Json& subject) {
  if (subject.contains("batch")) {
    const Batch batch = subject["batch"];
    return event_text(webhook, "batch." + batch.state, batch.ended_at, batch_object(batch));
  }
  const Job job = subject;
  return event_text(webhook, job.status.video ? "video.completed" : "video.failed", job.status.ended_at,
                    video_object(api, webhook.target.origin, job, reader));
}

/// A tenant's events do not carry the server's signature, with which the tenant could pass them off to other receivers.
std::vector<std::string> signing_secrets(ApiContext& api, const std::optional<ApiKey>& key) {
  const Instant now = wall_clock();
  std::vector<std::string> secrets;
  if (!key || !key->server_signs_until || now < *key->server_signs_until) secrets = server_webhook_secrets(api);
  if (key) secrets.push_back(key->webhook_secret);
  if (key && now < key->old_secret_until) secrets.push_back(key->old_webhook_secret);
  return secrets;
}

OutboundRequest signed_request(ApiContext& api, const Webhook& webhook) {
  const std::optional<ApiKey> key = api.gate.key(webhook.target.key);
  const KeySecret reader = key ? KeySecret{key->id, key->hash} : KeySecret{};
  const std::string body =
      api.outbox.body(webhook, [&](const Json& subject) { return event_body(api, webhook, reader, subject); });
  const std::time_t now = std::time(nullptr);
  const std::vector<std::string> secrets = signing_secrets(api, key);
  const std::string id = event_id(webhook.job);
  return {.method = "POST",
          .url = webhook.target.url,
          .headers = {{"Content-Type", "application/json"},
                      {"webhook-id", id},
                      {"webhook-timestamp", std::to_string(now)},
                      {"webhook-signature", sign_webhook(secrets, id, now, body)}},
          .body = body,
          .body_optional = true};
}

/// One try, from the claim to the record of how it went. If this throws, the claim lapses and it is tried again.
void deliver(ApiContext& api, const Webhook& webhook, const std::stop_token& stop) {
  OutboundRequest request = signed_request(api, webhook);
  request.stop = stop;
  const Clock::time_point began = Clock::now();
  WebhookTry delivery;
  OutboundReply reply;
  try {
    reply = send(request, api.settings.urls);
  } catch (const Failure& failure) {
    if (stop.stop_requested()) return;
    delivery.error = failure.error().message;
  }
  delivery.status = reply.status;
  delivery.milliseconds = static_cast<int>((Clock::now() - began) / 1ms);

  std::random_device random;
  const NextStep next = after_delivery(webhook.tries + 1, reply.status, reply.headers["retry-after"],
                                       std::uniform_real_distribution{}(random));
  api.outbox.record(webhook, delivery, next.state, next.delay);
  // The URL is left out, since it often holds a token.
  logging::write(next.state == WebhookState::delivered ? logging::Level::info : logging::Level::warning,
                 fmt::format("{}: webhook {}: {}", webhook.job, Json(next.state).get<std::string>(),
                             reply.status == 0 ? "no reply" : std::to_string(reply.status)));
}

/// Has a thread for one delivery, so that no receiver ever waits for another.
class CourierActor : public Actor {
public:
  CourierActor(caf::actor_config& config, std::function<void()> errand)
      : Actor{config, "courier"}, errand_{std::move(errand)} {
    may_block_for(std::chrono::seconds{30});
  }

private:
  caf::message_handler start() override {
    errand_();
    quit();
    return {};
  }

  std::function<void()> errand_;
};

/// Waits for Redis on a thread of its own, but never for a receiver.
class WebhookActor : public Actor {
public:
  WebhookActor(caf::actor_config& config, ApiContext* api) : Actor{config, "webhooks"}, api_{*api} {}

private:
  caf::message_handler start() override {
    set_down_handler([this](const caf::down_msg& down) {
      couriers_.erase(down.source);
      claim();
    });
    every(std::min<Clock::duration>(500ms, api_.store.lease() / 4), [this] { claim(); });
    return {[this](const Hint&) { claim(); }};
  }

  void on_exit() override { stop_.request_stop(); }

  void claim() {
    std::vector<std::string> sending;
    sending.reserve(couriers_.size());
    for (const auto& [courier, job] : couriers_) sending.push_back(job);
    const int room = api_.draining ? 0 : most_at_once - static_cast<int>(sending.size());
    outage_.attempt([&] {
      for (const Webhook& webhook : api_.outbox.claim(sending, room, most_per_endpoint)) {
        const logging::About about{logging::Subject{.job = webhook.job}};
        const std::function errand = [&api = api_, webhook, stop = stop_.get_token()] {
          Outage{webhook.job + ": webhook"}.attempt([&] { deliver(api, webhook, stop); });
        };
        couriers_[spawn<CourierActor, caf::detached + caf::monitored>(errand).address()] = webhook.job;
      }
    });
  }

  ApiContext& api_;
  std::map<caf::actor_addr, std::string> couriers_;  ///< With their jobs.
  std::stop_source stop_;
  Outage outage_{"webhooks"};
};

}  // namespace

std::vector<std::string> server_webhook_secrets(ApiContext& api) {
  if (!api.settings.webhook_secrets.empty()) return api.settings.webhook_secrets;
  return {api.store.get_or_set("webhook_secret", new_webhook_secret())};
}

void start_webhooks(Supervisor& supervisor, ApiContext& api) {
  supervisor.adopt({.name = "webhooks",
                    .actor = supervisor.system().spawn<WebhookActor, caf::detached>(&api),
                    .topics = {"webhook"}});
}

}  // namespace backlot
