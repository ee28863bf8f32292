#include "api/live/session_manager.hpp"

#include <set>

#include "actors/runtime/log.hpp"
#include "actors/runtime/pool.hpp"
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
      std::erase_if(sessions_, [&](const caf::actor& session) { return session == down.source; });
      if (draining_ && sessions_.empty()) quit();
    });
    finish_lapsed();
    return {[this](LiveClient& client) { welcome(std::move(client)); },
            [this](const Drain& drain) {
              draining_ = true;
              for (const caf::actor& session : sessions_) tell(session, drain);
              if (sessions_.empty()) quit();
            }};
  }

  void on_exit() override {
    for (const caf::actor& session : sessions_) caf::anon_send_exit(session, caf::exit_reason::user_shutdown);
    sessions_.clear();
    pool_ = nullptr;
  }

  void welcome(LiveClient client) {
    constexpr int try_later = 1013;
    if (const int limit = api_.settings.live.max_sessions; draining_ || std::ssize(sessions_) >= limit) {
      const std::string message = draining_ ? "This server is shutting down."
                                            : fmt::format("This server takes {} live sessions at once.", limit);
      return live::turn_away(*client.socket, {Blame::dependency, errc::server_busy, message + " Try again."},
                             try_later);
    }
    monitor(*sessions_.insert(live::spawn_session(system(), api_, std::move(client), pool_)).first);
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
  std::set<caf::actor> sessions_;
  Outage outage_{"storing live sessions"};
  bool draining_ = false;
};

}  // namespace

caf::actor start_session_manager(Supervisor& supervisor, ApiContext& api) {
  const int threads = api.settings.live.rewriter.url.empty() ? 1 : 9;
  const caf::actor pool =
      supervisor.adopt({.name = "live", .actor = spawn_pool(supervisor.system(), "live", threads, 10s)});
  return supervisor.adopt(
      {.name = "sessions", .actor = supervisor.system().spawn<SessionManager>(&api, pool), .drains = true});
}

}  // namespace backlot
