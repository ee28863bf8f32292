#include "ops/backlot/client/patient_client.hpp"

#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

constexpr std::chrono::milliseconds look_interval{400};
constexpr std::chrono::minutes outage_patience{10};

}  // namespace

Reply PatientClient::ask(const std::function<Reply(Http&)>& request) {
  std::optional<std::chrono::steady_clock::time_point> give_up;
  for (; !interrupted(); pause()) {
    Reply reply = request(http_);
    has_answered_ |= reply.status != 0;
    // A 500 is about this request, and would be the same next time.
    if (!is_outage(reply) || reply.status == 500) return reply;
    if (interrupted()) break;
    Error error = refusal_in(reply);
    if (!has_answered_) {
      error.message += "; start `backlot serve`, or pass another --url";
      throw Failure{error};
    }
    if (!give_up) {
      give_up = std::chrono::steady_clock::now() + outage_patience;
      // A key's rate is the ordinary pace of a large batch.
      if (error.code != errc::rate_limited) display_.say(error.message + "; trying again");
    } else if (std::chrono::steady_clock::now() > *give_up) {
      error.message += "; run the same command later to go on";
      throw Failure{error};
    }
  }
  throw Interrupted{};
}

std::optional<Json> PatientClient::find(const std::string& path) {
  const Reply reply = ask([&](Http& http) { return http.get(path); });
  if (is_gone(reply)) return std::nullopt;
  return std::optional<Json>{std::in_place, object_in(reply)};
}

void PatientClient::cancel(const std::string& path) {
  const Reply reply = ask([&](Http& http) { return http.post(path + "/cancel", "{}"); });
  if (!is_gone(reply) && reply.status != 409) object_in(reply);
}

Json PatientClient::object_in(const Reply& reply) const {
  if (reply.status / 100 != 2) throw Failure{refusal_in(reply)};
  Json object = Json::parse(reply.body, nullptr, false);
  if (object.is_object()) return object;
  throw Failure{Blame::request, errc::http_error,
                fmt::format("{} did not answer with JSON; is it a backlot server?", http_.url())};
}

Error PatientClient::refusal_in(const Reply& reply) const {
  Error error = error_in(reply, http_);
  error.message = printable(error.message);
  return error;
}

void PatientClient::pause() { std::this_thread::sleep_for(look_interval); }

// Another program's 404, at a mistaken URL, says nothing about the work.
bool is_gone(const Reply& reply) {
  return (reply.status == 404 || reply.status == 410) &&
         !text_at(Json::parse(reply.body, nullptr, false), "/error/code").empty();
}

bool is_rejection(const Reply& reply) {
  if (reply.status == 400 || reply.status == 413 || reply.status == 422) return true;
  return reply.status / 100 == 4 && !text_at(Json::parse(reply.body, nullptr, false), "/error/param").empty();
}

}  // namespace backlot::client
