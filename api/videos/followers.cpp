#include "api/videos/followers.hpp"

#include <atomic>
#include <deque>
#include <list>

#include "actors/runtime/log.hpp"
#include "api/public_error.hpp"
#include "api/videos/events.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_video.hpp"
#include "storage/jobs/job_news.hpp"

namespace backlot {

struct Follower {
  std::shared_ptr<http::Exchange> exchange;
  Follow follow;         ///< Its job is taken out on arrival, since all the followers of a job share one copy.
  int preview_step = 0;  ///< On arrival.
  std::shared_ptr<const std::string> last_event;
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
constexpr std::size_t jobs_in_one_read = 16;

int preview_step_of(const Job& job) { return job.status.preview.value_or(StoredPreview{}).step; }

class FollowerActor : public Actor {
public:
  FollowerActor(caf::actor_config& config, ApiContext* api, caf::actor pool, caf::actor files)
      : Actor{config, follower_role}, api_{*api}, pool_{std::move(pool)}, files_{std::move(files)} {}

private:
  struct Followed {
    Job job;
    std::list<Follower> followers;
    bool due = false;  ///< It is in its tenant's `Reads`.
    bool reading = false;
  };
  /// A tenant has one read under way at a time, so its streams cannot crowd out its own requests or another's.
  struct Reads {
    std::deque<std::string> due;
    bool under_way = false;
  };

  caf::message_handler start() override {
    every(250ms, [this] { drop_the_departed(); });
    every(1s, [this] {
      following_ = !followed_.empty();
      for (auto& [id, followed] : followed_) read(id);
    });
    return {[this](Follower& follower) { welcome(std::move(follower)); },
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

  void welcome(Follower follower) {
    following_ = true;
    follower.exchange->drop_body();
    Job job = std::exchange(follower.follow.job, {});
    follower.preview_step = preview_step_of(job);
    if (JobEvents events{api_, job}; inform(follower, job, events)) return;
    const std::string id = job.status.id;
    Followed& followed = followed_[id];
    followed.job = std::move(job);
    follower.newer_than_read = followed.reading;
    followed.followers.push_back(std::move(follower));
    read(id);  // Its hint may have come first.
  }

  void read(const std::string& id) {
    const auto found = followed_.find(id);
    if (found == followed_.end() || std::exchange(found->second.due, true)) return;
    const std::string tenant = found->second.job.status.tenant;
    reads_[tenant].due.push_back(id);
    read_next(tenant);
  }

  void read_next(const std::string& tenant) {
    Reads& reads = reads_[tenant];
    if (reads.under_way) return;
    std::vector<FollowedJob> jobs;
    for (; !reads.due.empty() && jobs.size() < jobs_in_one_read; reads.due.pop_front()) {
      const auto found = followed_.find(reads.due.front());
      if (found == followed_.end() || !std::exchange(found->second.due, false)) continue;
      found->second.reading = true;
      jobs.push_back({found->first, std::ranges::any_of(found->second.followers, &Follower::wants_previews)});
    }
    reads.under_way = !jobs.empty();
    if (jobs.empty()) return void(reads_.erase(tenant));
    offload(
        pool_, [&scripts = api_.store.scripts(), jobs] { return read_news(scripts, jobs); },
        [this, tenant, jobs](const Outcome<std::vector<JobNews>>& news) {
          // A job outlives an outage, so its followers wait on.
          for (std::size_t index = 0; index < jobs.size(); ++index)
            on_news(jobs[index].id, news.error ? JobNews{} : news.value.at(index));
          reads_[tenant].under_way = false;
          read_next(tenant);
        },
        {.name = tenant, .is_tenant = false});  // An idle stream is no company that others should give way to.
  }

  void on_news(const std::string& id, const JobNews& news) {
    const auto found = followed_.find(id);
    if (found == followed_.end()) return;
    Job& job = found->second.job;
    std::list<Follower>& followers = found->second.followers;
    found->second.reading = false;
    if (news.status) {
      job.status = *news.status;
      job.arrival_position = news.arrival_position;
    } else if (news.deleted) {
      job.status.state = JobState::cancelled;
      job.status.error = {Blame::request, errc::cancelled, "The job was deleted."};
    } else {
      return;
    }
    JobEvents events{api_, job};
    followers.remove_if([&](Follower& follower) {
      return !std::exchange(follower.newer_than_read, false) && inform(follower, job, events);
    });
    if (followers.empty()) followed_.erase(found);
  }

  /// True if that was the end.
  bool inform(Follower& follower, const Job& job, JobEvents& events) {
    if (end_if_revoked(follower, job)) return true;
    if (follower.follow.form == ReplyForm::preview) return offer_preview(follower, job);
    const bool ended = job.status.ended();
    const auto& exchange = follower.exchange;
    if (follower.follow.form == ReplyForm::sse) {
      static const auto accepted = std::make_shared<const std::string>(": accepted\n\n");
      const auto event = ended || follower.follow.every_change ? events.for_client(exchange->request()) : accepted;
      if (!follower.last_event || *event != *follower.last_event) exchange->send_event(*event, ended);
      follower.last_event = event;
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
                },
                {job.status.tenant}});
    }
    return ended;
  }

  bool offer_preview(const Follower& follower, const Job& job) {
    const bool worth_waiting = is_denoising(job.status) && Clock::now() - follower.since < longest_wait_for_preview;
    if (worth_waiting && preview_step_of(job) == follower.preview_step) return false;
    tell(files_, Task{[&api = api_, exchange = follower.exchange, job](bool overdue) {
                        const http::Request& request = exchange->request();
                        exchange->reply(std::get<http::Response>(guarded(api, request, [&] {
                          return overdue ? failure_response(overdue_error()) : preview_reply(api, request, job);
                        })));
                      },
                      {job.status.tenant}});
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

  bool end_if_revoked(const Follower& follower, const Job& job) const {
    if (api_.gate.still_valid(follower.follow.key)) return false;
    http::Response response = failure_response(lapsed_key_error(follower.follow.key));
    response.headers.emplace_back("X-Request-Id", job.status.id);  // It goes on, and a new token can fetch it.
    dismiss(follower, std::move(response));
    return true;
  }

  void drop_the_departed() {
    for (auto& entry : followed_) {
      Followed& followed = entry.second;
      followed.followers.remove_if([&](const Follower& follower) {
        if (!follower.exchange->abandoned()) return end_if_revoked(follower, followed.job);
        if (follower.follow.cancel_if_left) cancel(followed.job);
        return true;
      });
    }
  }

  void cancel(const Job& job) {
    const JobStatus& status = job.status;
    const logging::About about{logging::Subject{.job = status.id, .request_id = status.request_id}};
    logging::info("{}: its caller has gone; cancelling", status.id);
    for (const std::string& id : job.request.takes.empty() ? std::vector{status.id} : job.request.takes) {
      // As the process's own work, so that it is not dropped among its tenant's requests.
      offload(
          pool_, [&store = api_.store, tenant = status.tenant, id] { return store.cancel(tenant, id); },
          [](const Outcome<JobAnswer>&) {});
    }
  }

  ApiContext& api_;
  caf::actor pool_;
  caf::actor files_;  ///< For replies that read the object store.
  std::map<std::string, Followed> followed_;
  std::map<std::string, Reads> reads_;   ///< By tenant.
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
