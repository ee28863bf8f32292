#include "ops/backlot/client/video_service.hpp"

#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "ops/backlot/client/patient_client.hpp"
#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::client {
namespace {

constexpr std::chrono::milliseconds poll_interval{200};
/// Long enough for a server to restart, and short enough for a mistyped URL.
constexpr std::chrono::seconds wait_for_first_contact{5};

class Order {
public:
  Order(const Endpoint& endpoint, std::chrono::seconds patience, const RetryListener& on_retry)
      : endpoint_{endpoint},
        server_{endpoint,
                display_,
                {.outage = patience, .first_contact = std::min(patience, wait_for_first_contact), .advice = ""}} {
    server_.on_retry = on_retry;
  }

  std::optional<Video> run(const Json& request) {
    try {
      Json job = await_end(submit(request));
      has_finished_ = true;
      return Video{std::move(job), download()};
    } catch (const Interrupted&) {
      if (has_finished_) {
        display_.say(fmt::format("interrupted; {} had already finished", id_));
      } else if (!id_.empty()) {
        cancel();
      } else if (may_exist_) {
        display_.say("interrupted; " + whereabouts());
      }
      return std::nullopt;
    }
  }

private:
  Json submit(const Json& request) {
    const std::string body = to_text(request);
    const std::string key = random_hex(32);
    Json job = job_in(ask("submit the job", [&](Http& http) {
      Reply reply = http.post_once("/v1/videos", body, key);
      const bool is_unclear = reply.was_lost || (reply.status > 500 && reply.should_retry != false);
      may_exist_ = (may_exist_ || is_unclear) && !is_rejection(reply);
      return reply;
    }));
    id_ = job["id"];
    for (std::size_t index = 0; const Json& reference : job.value("references", Json::array())) {
      const std::string sound = text_at(reference, "/audio_label");
      display_.say(fmt::format("reference {} is {}{}", ++index, text_at(reference, "/label"),
                               sound.empty() ? "" : " and " + sound));
    }
    for (const Json& warning : job.value("warnings", Json::array())) {
      display_.say("warning: " + text_at(warning, "/message"));
    }
    return job;
  }

  Json await_end(Json job) {
    while (job["status"] == "queued" || job["status"] == "in_progress") {
      display_.show(job);
      std::this_thread::sleep_for(poll_interval);
      job = job_in(ask("follow " + id_, [&](Http& http) { return http.get("/v1/videos/" + id_); }));
    }
    if (job["status"] != "completed") {
      throw Failure{Blame::group, ErrorCode::named(text_at(job, "/error/code", "job_failed")),
                    fmt::format("{} failed: {}", id_, text_at(job, "/error/message", "no reason was given"))};
    }
    display_.show(job);
    return job;
  }

  std::string download() {
    Reply reply = ask("download " + id_, [&](Http& http) { return http.get("/v1/videos/" + id_ + "/content"); });
    if (reply.sha256.empty() || reply.sha256 == sha256_hex(reply.body)) return std::move(reply.body);
    throw Failure{Blame::dependency, errc::object_corrupt,
                  fmt::format("{} arrived damaged: its SHA-256 is not the one that the server states", id_)};
  }

  /// Only a success. Any Failure says what has become of the job.
  Reply ask(const std::string& purpose, const std::function<Reply(Http&)>& request) {
    bool is_deleted = false;
    try {
      Reply reply = server_.ask(request, purpose);
      if (reply.status / 100 == 2) return reply;
      is_deleted = !id_.empty() && is_gone(reply);
      throw Failure{server_.refusal_in(reply)};
    } catch (const Failure& failure) {
      if (is_deleted || (id_.empty() && !may_exist_)) throw;
      Error error = failure.error();
      error.message = followed_by(error.message, whereabouts());
      throw Failure{error};
    }
  }

  std::string whereabouts() const {
    if (id_.empty()) return "the job may have been accepted, so look at `backlot videos list` before you send it again";
    return fmt::format("the job {}, and `backlot videos download {} --wait` gets it",
                       has_finished_ ? "has finished" : "may still finish", id_);
  }

  /// Tried once, since the user is waiting to leave.
  void cancel() {
    Http http{endpoint_};
    const Reply reply = http.post(fmt::format("/v1/videos/{}/cancel", id_), "{}");
    display_.say(reply.status == 200 ? "cancelled " + id_
                                     : fmt::format("could not cancel {}: {}", id_, server_.refusal_in(reply).message));
  }

  Json job_in(const Reply& reply) const {
    Json job = Json::parse(reply.body, nullptr, false);
    if (text_at(job, "/id").empty() || text_at(job, "/status").empty()) {
      throw Failure{Blame::request, errc::http_error,
                    fmt::format("{} did not answer with a video job; is it a backlot server?", server_.url())};
    }
    return job;
  }

  const Endpoint& endpoint_;
  ProgressDisplay display_;
  PatientClient server_;
  bool may_exist_ = false;  ///< A submit may have been accepted without our hearing of it.
  std::string id_;
  bool has_finished_ = false;
};

}  // namespace

std::optional<Video> order_video(const Endpoint& endpoint, const Json& request, std::chrono::seconds patience,
                                 const RetryListener& on_retry) {
  return Order{endpoint, patience, on_retry}.run(request);
}

}  // namespace backlot::client
