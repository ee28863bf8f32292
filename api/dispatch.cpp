#include "api/dispatch.hpp"

#include "actors/runtime/pool.hpp"
#include "api/live/session_manager.hpp"
#include "api/probes.hpp"
#include "api/refresher.hpp"
#include "api/videos/followers.hpp"

namespace backlot {

namespace {

using namespace std::chrono_literals;

/// Takes a route's answer where it has to go next.
struct Dispatcher {
  const ApiContext* api;
  caf::actor followers;
  caf::actor sessions;
  std::map<SlowPool, caf::actor> slow_pools;

  void deliver(const std::shared_ptr<http::Exchange>& exchange, Answer answer) const {
    if (auto* follow = std::get_if<Follow>(&answer)) return add_follower(followers, exchange, std::move(*follow));
    if (auto* response = std::get_if<http::Response>(&answer)) return exchange->reply(std::move(*response));
    if (auto* client = std::get_if<LiveClient>(&answer)) {
      client->socket = exchange->upgrade();
      return tell(sessions, std::move(*client));
    }
    const Deferred& deferred = std::get<Deferred>(answer);
    tell(slow_pools.at(deferred.slow_pool), Task{[self = *this, exchange, rest = deferred.rest](bool overdue) {
           if (exchange->abandoned()) return;
           const Error busy{Blame::dependency, errc::server_busy,
                            "Too many images, URLs or files are being worked on. Try again."};
           self.deliver(exchange, overdue ? failure_response(busy) : guarded(*self.api, exchange->request(), rest));
         }});
  }
};

}  // namespace

http::Server::Handler start_api(Supervisor& supervisor, ApiContext& api) {
  // Enough requests in Redis at once for it to sync many with one write.
  constexpr int threads = 16;
  const caf::actor pool =
      supervisor.adopt({.name = "api", .actor = spawn_pool(supervisor.system(), "api", threads, 2s)});
  const auto slow_pool = [&](const char* name, int count, std::chrono::seconds patience = 30s) {
    return supervisor.adopt({.name = name, .actor = spawn_pool(supervisor.system(), name, count, patience)});
  };
  const caf::actor files = slow_pool("files", 16);
  start_refresher(supervisor, api, pool);
  const Dispatcher dispatcher{&api,
                              start_followers(supervisor, api, pool, files),
                              start_session_manager(supervisor, api),
                              {{SlowPool::lookups, slow_pool("lookups", 8)},
                               {SlowPool::downloads, slow_pool("downloads", 16)},
                               {SlowPool::pictures, slow_pool("pictures", 4)},
                               {SlowPool::recordings, slow_pool("recordings", 4, 300s)},
                               {SlowPool::plans, slow_pool("plans", 8, 300s)},
                               {SlowPool::batches, slow_pool("batches", 2, 300s)},
                               {SlowPool::files, files}}};
  return [&api, pool, dispatcher](const std::shared_ptr<http::Exchange>& exchange) {
    // Not through the pool: the process is alive even while every thread of it waits for Redis.
    if (const std::string& path = exchange->request().path; path == "/healthz" || path == "/health")
      return exchange->reply(health_response(api.store.scripts().primary().standing()));
    tell(pool, Task{[&api, dispatcher, exchange](bool overdue) {
           dispatcher.deliver(exchange, overdue ? failure_response(overdue_error()) : route(api, exchange->request()));
         }});
  };
}

http::Server::Observer count_replies(ApiContext& api) {
  return [&api](const http::Request& request, int status, std::chrono::duration<double> taken) {
    api.traffic.note(route_name(request), status, taken.count());
  };
}

}  // namespace backlot
