#include "api/api_actor.hpp"

#include <atomic>
#include <list>

#include "actors/runtime/log.hpp"
#include "actors/runtime/pool.hpp"
#include "api/live/session_manager.hpp"
#include "api/public_error.hpp"
#include "api/routes.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

struct Follower {
  std::shared_ptr<http::Exchange> exchange;
  Follow follow;
  std::string last_event;
  bool newer_than_read = false;  ///< It came while a read was on its way, which may be older than what it has seen.
};
struct Dismiss {};

}  // namespace backlot

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Follower)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Dismiss)

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr const char* follower_role = "followers";

/// Holds blocking requests and event streams, which cost no thread while they wait, and keeps the keys and the fleet
/// fresh.
class FollowerActor : public Actor {
public:
  FollowerActor(caf::actor_config& config, ApiContext* api, caf::actor pool, caf::actor files)
      : Actor{config, follower_role}, api_{*api}, pool_{std::move(pool)}, files_{std::move(files)} {}

private:
  struct Followed {
    std::list<Follower> followers;
    bool reading = false;
    bool read_again = false;
  };

  caf::message_handler start() override {
    refresh_outlook();
    every(250ms, [this] { drop_the_departed(); });
    every(1s, [this] {
      refresh_outlook();
      following_ = !followed_.empty();
      for (auto& [id, followed] : followed_) read(id);
    });
    return {[this](Follower& follower) {
              following_ = true;
              follower.exchange->drop_body();
              const std::string id = follower.follow.job.status.id;
              follower.newer_than_read = followed_.contains(id) && followed_[id].reading;
              if (!inform(follower, follower.follow.job)) followed_[id].followers.push_back(std::move(follower));
              read(id);  // Its hint may have come first.
            },
            [this](const Hint& hint) {
              if (hint.topic == "job") return read(hint.subject);
              if (hint.topic == "keys") return refresh_outlook();
              if (hint.topic == "census") return api_.actor_statuses.hear(hint.subject);
              // A later release's scheduler may speak another language.
              forecasts_.attempt([&] { api_.fleet.update(parse_forecast(hint.subject)); });
            },
            [this](Dismiss) {
              api_.stopping.request_stop();
              for (auto& [id, followed] : followed_) {
                for (const Follower& follower : followed.followers)
                  dismiss(follower, gone_on_response("This server is shutting down.", id));
              }
              followed_.clear();
            }};
  }

  bool intercept(caf::mailbox_element& message) override {
    return !following_ && message.content().match_elements<Hint>() && message.content().get_as<Hint>(0).topic == "job";
  }

  void on_exit() override {
    followed_.clear();
    pool_ = files_ = nullptr;
  }

  static Forecast parse_forecast(const std::string& text) {
    try {
      return Json::parse(text);
    } catch (const Json::exception& problem) {
      throw Failure{Blame::dependency, "newer_record", problem.what()};
    }
  }

  ActorDetails details() const override { return {.detail = fmt::format("{} jobs awaited", followed_.size())}; }

  void refresh_outlook() {
    offload(
        pool_,
        [&api = api_] {
          api.gate.refresh();
          return api.store.overview();
        },
        [this](const Outcome<Overview>& overview) {
          if (!overview.error) api_.fleet.update(overview.value);
        });
  }

  void read(const std::string& id) {
    const auto found = followed_.find(id);
    if (found == followed_.end()) return;
    found->second.read_again = found->second.reading;
    if (std::exchange(found->second.reading, true)) return;
    offload(
        pool_, [&store = api_.store, id] { return store.find(std::nullopt, id); },
        [this, id](const Outcome<JobAnswer>& answer) { on_read(id, answer); });
  }

  void on_read(const std::string& id, const Outcome<JobAnswer>& answer) {
    const auto found = followed_.find(id);
    if (found == followed_.end()) return;
    Followed& followed = found->second;
    followed.reading = false;
    if (answer.error) return;  // The job outlives an outage, so its followers wait on.

    followed.followers.remove_if([&](Follower& follower) {
      if (std::exchange(follower.newer_than_read, false)) return false;
      if (answer.value.job) return inform(follower, *answer.value.job);
      Job deleted = follower.follow.job;
      deleted.status.state = JobState::cancelled;
      deleted.status.error = {Blame::request, "cancelled", "The job was deleted."};
      return inform(follower, deleted);
    });
    if (followed.followers.empty()) {
      followed_.erase(found);
    } else if (followed.read_again) {
      read(id);
    }
  }

  /// True if that was the end.
  bool inform(Follower& follower, const Job& job) {
    if (end_if_revoked(follower)) return true;
    const bool ended = job.status.ended();
    const auto& exchange = follower.exchange;
    if (follower.follow.form == ReplyForm::sse) {
      std::string event = ": accepted\n\n";
      if (ended || follower.follow.every_change)
        event = "data: " + to_text(video_object(api_, exchange->request(), job)) + "\n\n";
      if (ended) event += "data: [DONE]\n\n";
      if (event != follower.last_event) exchange->send_event(follower.last_event = event, ended);
    } else if (ended) {
      const bool reads_video = follower.follow.form != ReplyForm::blocking_url;
      tell(reads_video ? files_ : pool_,
           Task{[&api = api_, reads_video, exchange, job, form = follower.follow.form](bool overdue) {
             try {
               if (overdue && reads_video) throw Failure{overdue_error()};
               exchange->reply(blocking_reply(api, exchange->request(), job, form));
             } catch (...) {
               exchange->reply(gone_on_response(public_error(current_error()).message, job.status.id));
             }
           }});
    }
    return ended;
  }

  /// For a request that cannot be answered here, though its job is safe. Sending it again would make a second job.
  static http::Response gone_on_response(const std::string& reason, const std::string& id) {
    const std::string message = fmt::format("{} The job is not lost: GET /v1/videos/{}.", reason, id);
    http::Response response = http::error_response(503, {Blame::dependency, "outcome_unknown", message});
    response.headers.emplace_back("X-Request-Id", id);
    return response;
  }

  static void dismiss(const Follower& follower, http::Response response) {
    if (follower.follow.form != ReplyForm::sse) return follower.exchange->reply(std::move(response));
    follower.exchange->send_event("event: error\ndata: " + response.body + "\n\n", true);
  }

  bool end_if_revoked(const Follower& follower) const {
    if (api_.gate.still_valid(follower.follow.key)) return false;
    dismiss(follower, failure_response(revoked_key_error()));
    return true;
  }

  void drop_the_departed() {
    for (auto& [id, followed] : followed_) {
      followed.followers.remove_if([&](const Follower& follower) {
        if (!follower.exchange->abandoned()) return end_if_revoked(follower);
        if (follower.follow.cancel_if_left) cancel(follower.follow.job.status);
        return true;
      });
    }
  }

  void cancel(const JobStatus& job) {
    const logging::About about{logging::Subject{.job = job.id, .request_id = job.request_id}};
    logging::info("{}: its caller has gone; cancelling", job.id);
    offload(
        pool_, [&store = api_.store, job] { return store.cancel(job.tenant, job.id); },
        [](const Outcome<JobAnswer>&) {});
  }

  ApiContext& api_;
  caf::actor pool_;
  caf::actor files_;  ///< For replies that read the object store.
  std::map<std::string, Followed> followed_;
  std::atomic<bool> following_ = false;  ///< If not, news of jobs need not wake it.
  Outage forecasts_{"forecast"};
};

/// Takes a route's answer where it has to go next.
struct Dispatcher {
  const ApiContext* api;
  caf::actor followers;
  caf::actor sessions;
  std::map<Lane, caf::actor> lanes;

  void deliver(const std::shared_ptr<http::Exchange>& exchange, Answer answer) const {
    if (auto* follow = std::get_if<Follow>(&answer)) return tell(followers, Follower{exchange, std::move(*follow)});
    if (auto* response = std::get_if<http::Response>(&answer)) return exchange->reply(std::move(*response));
    if (auto* client = std::get_if<LiveClient>(&answer)) {
      client->socket = exchange->upgrade();
      return tell(sessions, std::move(*client));
    }
    const Deferred& deferred = std::get<Deferred>(answer);
    tell(lanes.at(deferred.lane), Task{[self = *this, exchange, rest = deferred.rest](bool overdue) {
           if (exchange->abandoned()) return;
           const Error busy{Blame::dependency, "server_busy",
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
  const auto lane = [&](const char* name, int count) {
    return supervisor.adopt({.name = name, .actor = spawn_pool(supervisor.system(), name, count, 30s)});
  };
  const caf::actor files = lane("files", 16);
  const caf::actor followers = supervisor.adopt({.name = follower_role,
                                                 .actor = supervisor.system().spawn<FollowerActor>(&api, pool, files),
                                                 .topics = {"job", "keys", "forecast", "census"}});
  const Dispatcher dispatcher{&api,
                              followers,
                              start_session_manager(supervisor, api),
                              {{Lane::lookups, lane("lookups", 8)},
                               {Lane::downloads, lane("downloads", 16)},
                               {Lane::pictures, lane("pictures", 4)},
                               {Lane::files, files}}};
  return [&api, pool, dispatcher](const std::shared_ptr<http::Exchange>& exchange) {
    // Not through the pool: the process is alive even while every thread of it waits for Redis.
    if (const std::string& path = exchange->request().path; path == "/healthz" || path == "/health")
      return exchange->reply(health_response());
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

void dismiss_waiting_requests(Supervisor& supervisor) {
  for (const Child& child : supervisor.children()) {
    if (child.name == follower_role) tell(child.actor, Dismiss{});
  }
}

}  // namespace backlot
