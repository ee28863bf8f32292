#include "ops/backlot/client/video_service.hpp"

#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "ops/backlot/client/http.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/client/progress.hpp"
#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds poll_interval{200};
constexpr std::chrono::seconds longest_outage{120};

class Order {
public:
  explicit Order(const Endpoint& endpoint) : http_{endpoint} {}

  std::optional<Video> run(const Json& request) {
    // A repeat could make a second job, so this one request is not retried.
    const Reply accepted = http_.post("/v1/videos", to_text(request));
    if (interrupted() && accepted.status != 200) return std::nullopt;
    Json job = job_in(accepted);
    id_ = job["id"];
    for (std::size_t index = 0; const Json& reference : job.value("references", Json::array())) {
      const std::string sound = text_at(reference, "/audio_label");
      display_.say(fmt::format("reference {} is {}{}", ++index, text_at(reference, "/label"),
                               sound.empty() ? "" : " and " + sound));
    }
    for (const Json& warning : job.value("warnings", Json::array())) {
      display_.say("warning: " + text_at(warning, "/message"));
    }

    while (job["status"] == "queued" || job["status"] == "in_progress") {
      display_.show(job);
      std::this_thread::sleep_for(poll_interval);
      const auto reply = fetch("");
      if (!reply) return cancel();
      job = job_in(*reply);
    }
    if (job["status"] != "completed") {
      throw Failure{Blame::group, ErrorCode::named(text_at(job, "/error/code", "job_failed")),
                    fmt::format("{} failed: {}", id_, text_at(job, "/error/message", "no reason was given"))};
    }
    display_.show(job);

    auto content = fetch("/content");
    if (!content) {
      display_.say(fmt::format("interrupted; {} had already finished", id_));
      return std::nullopt;
    }
    require_success(*content);
    return Video{std::move(job), std::move(content->body)};
  }

private:
  /// Something of the job's. Nothing after SIGINT.
  std::optional<Reply> fetch(std::string_view suffix) {
    std::optional<Clock::time_point> give_up;
    while (!interrupted()) {
      Reply reply = http_.get(fmt::format("/v1/videos/{}{}", id_, suffix));
      if (interrupted()) break;
      if (!is_outage(reply)) return reply;
      if (!give_up) {
        display_.say(error_in(reply, http_).message + "; trying again");
        give_up = Clock::now() + longest_outage;
      } else if (Clock::now() > *give_up) {
        throw Failure{Blame::dependency, errc::server_unavailable,
                      fmt::format("{}; the job may still finish, as {}", error_in(reply, http_).message, id_)};
      }
      std::this_thread::sleep_for(2 * poll_interval);
    }
    return std::nullopt;
  }

  std::nullopt_t cancel() {
    const Reply reply = http_.post(fmt::format("/v1/videos/{}/cancel", id_), "{}");
    display_.say(reply.status == 200 ? "cancelled " + id_
                                     : fmt::format("could not cancel {}: {}", id_, error_in(reply, http_).message));
    return std::nullopt;
  }

  void require_success(const Reply& reply) const {
    if (reply.status / 100 != 2) throw Failure{error_in(reply, http_)};
  }

  Json job_in(const Reply& reply) const {
    require_success(reply);
    Json job = Json::parse(reply.body, nullptr, false);
    if (text_at(job, "/id").empty() || text_at(job, "/status").empty()) {
      throw Failure{Blame::request, errc::http_error,
                    fmt::format("{} did not answer with a video job; is it a backlot server?", http_.url())};
    }
    return job;
  }

  const InterruptGuard interrupts_;
  Http http_;
  ProgressDisplay display_;
  std::string id_;
};

}  // namespace

std::optional<Video> order_video(const Endpoint& endpoint, const Json& request) { return Order{endpoint}.run(request); }

}  // namespace backlot::client
