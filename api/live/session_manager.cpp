#include "api/live/session_manager.hpp"

#include <map>

#include "actors/runtime/log.hpp"
#include "actors/runtime/pool.hpp"
#include "api/live/seats.hpp"
#include "api/live/session_actor.hpp"
#include "api/live/session_record.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

class SessionManager : public Actor {
public:
  SessionManager(caf::actor_config& config, ApiContext* api, caf::actor pool)
      : Actor{config, "sessions"}, api_{*api}, pool_{std::move(pool)} {}

private:
  caf::message_handler start() override {
    set_down_handler([this](const caf::down_msg& down) {
      std::erase_if(sessions_, [&](const auto& session) { return session.first == down.source; });
      if (draining_ && sessions_.empty()) quit();
    });
    finish_lapsed();
    return {[this](LiveClient& client) { welcome(std::move(client)); },
            [this](const Drain& drain) {
              draining_ = true;
              for (const auto& [session, seat] : sessions_) tell(session, drain);
              if (sessions_.empty()) quit();
            }};
  }

  void on_exit() override {
    for (const auto& [session, seat] : sessions_) caf::anon_send_exit(session, caf::exit_reason::user_shutdown);
    sessions_.clear();
    pool_ = nullptr;
  }

  void welcome(LiveClient client) {
    constexpr int try_later = 1013;
    Seat seat = draining_ ? nullptr : seats_.take({client.key.tenant}, !api_.gate.has_stored_keys());
    if (!seat) return live::turn_away(*client.socket, refusal(), try_later);
    monitor(
        sessions_.emplace(live::spawn_session(system(), api_, std::move(client), pool_), std::move(seat)).first->first);
  }

  Error refusal() const {
    if (draining_) return {Blame::dependency, errc::server_busy, "This server is shutting down. Try again."};
    const std::string limit =
        fmt::format("This server takes {} live sessions at once", api_.settings.live.max_sessions);
    if (seats_.all_taken()) return {Blame::dependency, errc::server_busy, limit + ". Try again."};
    return {Blame::request, errc::rate_limited, limit + ", and this tenant has its share. End one, or try again."};
  }

  void finish_lapsed() {
    offload(
        pool_, [&api = api_] { return live::finish_a_lapsed_session(api); },
        [this](const Outcome<bool>& found) {
          outage_.note(found.error);
          after(found.value ? 0ms : 1000ms, [this] { finish_lapsed(); });
        });
  }

  ApiContext& api_;
  caf::actor pool_;
  Seats seats_{api_.settings.live.max_sessions};
  std::map<caf::actor, Seat> sessions_;
  Outage outage_{"storing live sessions"};
  bool draining_ = false;
};

}  // namespace

caf::actor start_session_manager(Supervisor& supervisor, ApiContext& api) {
  const bool rewrites = !api.settings.live.rewriter.url.empty();
  const PoolSettings settings{
      .threads = rewrites ? 9 : 1, .patience = 10s, .tenants = rewrites ? std::make_shared<Company>() : nullptr};
  const caf::actor pool =
      supervisor.adopt({.name = "live", .actor = spawn_pool(supervisor.system(), "live", settings)});
  return supervisor.adopt(
      {.name = "sessions", .actor = supervisor.system().spawn<SessionManager>(&api, pool), .drains = true});
}

}  // namespace backlot
