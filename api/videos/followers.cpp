#include "api/videos/followers.hpp"

#include <atomic>
#include <list>

#include "actors/runtime/log.hpp"
#include "api/public_error.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_video.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

struct Follower {
  std::shared_ptr<http::Exchange> exchange;
  Follow follow;
  std::string last_event;
  bool newer_than_read = false;  ///< It came while a read was on its way, which may be older than what it has seen.
  Clock::time_point since = Clock::now();

  bool wants_previews() const { return follow.every_change || follow.form == ReplyForm::preview; }
};
struct Dismiss {};

}  // namespace backlot

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Follower)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::Dismiss)

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr const char* follower_role = "followers";
constexpr auto longest_wait_for_preview = 30s;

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
    every(250ms, [this] { drop_the_departed(); });
    every(1s, [this] {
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
            [this](const Hint& hint) { read(hint.subject); },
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
    return !following_ && message.content().match_elements<Hint>();
  }

  void on_exit() override {
    followed_.clear();
    pool_ = files_ = nullptr;
  }

  ActorDetails details() const override { return {.detail = fmt::format("{} jobs awaited", followed_.size())}; }

  void read(const std::string& id) {
    const auto found = followed_.find(id);
    if (found == followed_.end()) return;
    found->second.read_again = found->second.reading;
    if (std::exchange(found->second.reading, true)) return;
    const bool watch = std::ranges::any_of(found->second.followers, &Follower::wants_previews);
    offload(
        pool_, [&store = api_.store, id, watch] { return watch ? store.watch(id) : store.find(std::nullopt, id); },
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
      deleted.status.error = {Blame::request, errc::cancelled, "The job was deleted."};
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
    if (follower.follow.form == ReplyForm::preview) return offer_preview(follower, job);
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

  bool offer_preview(const Follower& follower, const Job& job) {
    const auto step_of = [](const Job& each) { return each.status.preview.value_or(StoredPreview{}).step; };
    const bool worth_waiting = is_denoising(job.status) && Clock::now() - follower.since < longest_wait_for_preview;
    if (worth_waiting && step_of(job) == step_of(follower.follow.job)) return false;
    tell(files_, Task{[&api = api_, exchange = follower.exchange, job](bool overdue) {
           const http::Request& request = exchange->request();
           exchange->reply(std::get<http::Response>(guarded(api, request, [&] {
             return overdue ? failure_response(overdue_error()) : preview_reply(api, request, job);
           })));
         }});
    return true;
  }

  /// For a request that cannot be answered here, though its job is safe. Sending it again would make a second job.
  static http::Response gone_on_response(const std::string& reason, const std::string& id) {
    const std::string message = fmt::format("{} The job is not lost: GET /v1/videos/{}.", reason, id);
    http::Response response = http::error_response(503, {Blame::dependency, errc::outcome_unknown, message});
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
        if (follower.follow.cancel_if_left) cancel(follower.follow.job);
        return true;
      });
    }
  }

  void cancel(const Job& job) {
    const JobStatus& status = job.status;
    const logging::About about{logging::Subject{.job = status.id, .request_id = status.request_id}};
    logging::info("{}: its caller has gone; cancelling", status.id);
    for (const std::string& id : job.request.takes.empty() ? std::vector{status.id} : job.request.takes) {
      offload(
          pool_, [&store = api_.store, tenant = status.tenant, id] { return store.cancel(tenant, id); },
          [](const Outcome<JobAnswer>&) {});
    }
  }

  ApiContext& api_;
  caf::actor pool_;
  caf::actor files_;  ///< For replies that read the object store.
  std::map<std::string, Followed> followed_;
  std::atomic<bool> following_ = false;  ///< If not, news of jobs need not wake it.
};

}  // namespace

caf::actor start_followers(Supervisor& supervisor, ApiContext& api, const caf::actor& pool, const caf::actor& files) {
  return supervisor.adopt(
      {.name = follower_role, .actor = supervisor.system().spawn<FollowerActor>(&api, pool, files), .topics = {"job"}});
}

void add_follower(const caf::actor& followers, std::shared_ptr<http::Exchange> exchange, Follow follow) {
  tell(followers, Follower{std::move(exchange), std::move(follow)});
}

void dismiss_waiting_requests(Supervisor& supervisor) {
  for (const Child& child : supervisor.children()) {
    if (child.name == follower_role) tell(child.actor, Dismiss{});
  }
}

}  // namespace backlot
