#include "api/dispatch.hpp"

#include "actors/runtime/pool.hpp"
#include "api/access/cors.hpp"
#include "api/live/session_manager.hpp"
#include "api/minimax/errors.hpp"
#include "api/probes.hpp"
#include "api/refresher.hpp"
#include "api/videos/followers.hpp"

namespace backlot {

namespace {

using namespace std::chrono_literals;

bool asks_for_health(const http::Request& request) { return request.path == "/healthz" || request.path == "/health"; }

/// Whose share of the server a request uses. The route will still check its key.
Party party_of(const Gate& gate, const http::Request& request) {
  const auto callers = [](const char* kind) { return Party{kind, false}; };
  if (request.path == "/readyz") return callers("readiness probes");
  if (request.path == "/metrics") return callers("scrapers");
  if (request.path.starts_with("/admin") && gate.is_operator(request)) return callers("operators");
  if (std::string tenant = gate.tenant_of(request); !tenant.empty()) return {std::move(tenant)};
  return callers(request.path.ends_with("/content") ? "holders of links" : "strangers");
}

http::Response over_share_response(const Party& party) {
  const char* const who = party.is_tenant ? "This tenant has" : "Callers like this one have";
  return http::error_response(
      429,
      {Blame::request, errc::rate_limited,
       fmt::format("{} more requests under way than one tenant's share of the server. Send fewer at once.", who)},
      1);
}

/// A request that has been let in.
struct Visit {
  std::shared_ptr<http::Exchange> exchange;
  Party party;
  bool alone = false;  ///< No other tenant can use the server.

  void reply(http::Response response) const {
    exchange->reply(with_minimax_fields(exchange->request(), std::move(response)));
  }
};

/// Takes a request to a thread, and its route's answer where that has to go next.
class Dispatcher : public std::enable_shared_from_this<Dispatcher> {
public:
  Dispatcher(Supervisor& supervisor, ApiContext& api) : api_{api} {
    const auto tenants = std::make_shared<Company>();
    const auto pool = [&](const char* name, PoolSettings settings) {
      settings.tenants = tenants;
      return supervisor.adopt({.name = name, .actor = spawn_pool(supervisor.system(), name, settings)});
    };
    // Enough requests in Redis at once for it to sync many with one write.
    pool_ = pool("api", {.threads = 16, .patience = 2s, .heavy = true});
    const bool enhances = !api.settings.live.rewriter.url.empty();
    slow_pools_ = {
        {SlowPool::files, pool("files", {.threads = 16, .patience = 30s})},
        {SlowPool::lookups, pool("lookups", {.threads = 8, .patience = 30s})},
        {SlowPool::downloads, pool("downloads", {.threads = 16, .patience = 30s})},
        {SlowPool::prompts, pool("prompts", {.threads = enhances ? 16 : 1, .patience = 120s, .in_background = true})},
        {SlowPool::pictures, pool("pictures", {.threads = 4, .patience = 30s, .heavy = true, .in_background = true})},
        {SlowPool::previews, pool("previews", {.threads = 4, .patience = 30s, .heavy = true, .in_background = true})},
        {SlowPool::searches, pool("searches", {.threads = 4, .patience = 30s, .heavy = true, .in_background = true})},
        {SlowPool::recordings,
         pool("recordings", {.threads = 4, .patience = 300s, .heavy = true, .in_background = true})},
        {SlowPool::plans, pool("plans", {.threads = 8, .patience = 300s, .heavy = true, .in_background = true})},
        {SlowPool::batches, pool("batches", {.threads = 2, .patience = 300s, .heavy = true, .in_background = true})}};
    start_refresher(supervisor, api, pool_);
    followers_ = start_followers(supervisor, api, pool_, slow_pools_.at(SlowPool::files));
    sessions_ = start_session_manager(supervisor, api);
  }

  void receive(const std::shared_ptr<http::Exchange>& exchange) {
    Visit visit{exchange, party_of(api_.gate, exchange->request())};
    visit.alone = visit.party.is_tenant && !api_.gate.has_stored_keys();
    enqueue(pool_, visit, [self = shared_from_this(), visit](bool overdue) {
      self->deliver(visit, overdue ? failure_response(overdue_error()) : route(self->api_, visit.exchange->request()));
    });
  }

private:
  void enqueue(const caf::actor& pool, const Visit& visit, std::function<void(bool overdue)> run) {
    Task task{std::move(run), visit.party};
    if (!visit.alone) {
      task.turn_away = [visit, &redis = api_.store.scripts().primary()] {
        const bool redis_works = redis.standing().state == RedisStanding::State::primary;
        visit.reply(redis_works ? over_share_response(visit.party) : failure_response(overdue_error()));
      };
    }
    tell(pool, std::move(task));
  }

  void deliver(Visit visit, Answer answer) {
    if (auto* follow = std::get_if<Follow>(&answer))
      return add_follower(followers_, visit.exchange, std::move(*follow));
    if (auto* response = std::get_if<http::Response>(&answer)) {
      if (response->source) response->source->owner = visit.party.name;
      return visit.reply(std::move(*response));
    }
    if (auto* client = std::get_if<LiveClient>(&answer)) {
      client->socket = visit.exchange->upgrade();
      return tell(sessions_, std::move(*client));
    }
    Deferred& deferred = std::get<Deferred>(answer);
    if (!deferred.tenant.empty()) visit.party = {deferred.tenant};
    enqueue(slow_pools_.at(deferred.slow_pool), visit,
            [self = shared_from_this(), visit, rest = std::move(deferred.rest)](bool overdue) {
              if (visit.exchange->abandoned()) return;
              const Error busy{Blame::dependency, errc::server_busy,
                               "Too many images, URLs, files, prompts or searches are being worked on. Try again."};
              self->deliver(visit,
                            overdue ? failure_response(busy) : guarded(self->api_, visit.exchange->request(), rest));
            });
  }

  ApiContext& api_;
  caf::actor pool_;
  caf::actor followers_;
  caf::actor sessions_;
  std::map<SlowPool, caf::actor> slow_pools_;
};

}  // namespace

http::Server::Handler start_api(Supervisor& supervisor, ApiContext& api) {
  const auto dispatcher = std::make_shared<Dispatcher>(supervisor, api);
  return [&api, dispatcher](const std::shared_ptr<http::Exchange>& exchange) {
    if (is_preflight(exchange->request()))
      return exchange->reply(preflight_reply(exchange->request(), api.settings.access.cors_origins));
    // Not through the pool: the process is alive even while every thread of it waits for Redis.
    if (asks_for_health(exchange->request()))
      return exchange->reply(health_response(api.store.scripts().primary().standing()));
    dispatcher->receive(exchange);
  };
}

http::Server::TenantOf name_holders(ApiContext& api) {
  return [&api](const http::Request& request) -> std::string {
    const Party party = party_of(api.gate, request);
    if (party.is_tenant && !asks_for_health(request)) return party.name;
    // With a space, which no tenant's name has.
    return api.gate.is_operator(request) ? "the operators" : "";
  };
}

http::Server::HeadersFor open_to_pages(const ApiContext& api) {
  return [&api](const http::Request& request) { return cors_headers(request, api.settings.access.cors_origins); };
}

http::Server::Observer count_replies(ApiContext& api) {
  return [&api](const http::Request& request, int status, std::chrono::duration<double> taken) {
    api.traffic.note(route_name(request), status, taken.count());
  };
}

}  // namespace backlot
