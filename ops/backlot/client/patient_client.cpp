#include "ops/backlot/client/patient_client.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

constexpr std::chrono::milliseconds look_interval{400};
constexpr std::chrono::milliseconds longest_backoff{3200};

bool is_worth_repeating(const Reply& reply) {
  // A 500 is about this request, and would be the same next time.
  const bool may_pass = reply.should_retry.value_or(is_outage(reply) && reply.status != 500);
  // That one warns off clients whose repeat would make a second job. Ours have an idempotency key.
  return reply.status / 100 != 2 && (may_pass || code_in(reply) == errc::outcome_unknown.name());
}

void sleep_unless_interrupted(std::chrono::steady_clock::time_point until) {
  constexpr std::chrono::milliseconds slice{50};
  while (!interrupted() && std::chrono::steady_clock::now() < until) std::this_thread::sleep_for(slice);
}

}  // namespace

Reply PatientClient::ask(const std::function<Reply(Http&)>& request, std::string_view purpose) {
  std::optional<std::chrono::steady_clock::time_point> away_since;
  bool has_told = false;
  for (auto backoff = look_interval; !interrupted(); backoff = std::min(2 * backoff, longest_backoff)) {
    Reply reply = request(http_);
    was_reached_ |= reply.status != 0 || reply.was_lost;
    if (!is_worth_repeating(reply)) return reply;
    if (interrupted()) break;

    Error error = refusal_in(reply);
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::seconds limit = was_reached_ ? patience_.outage : patience_.first_contact;
    const auto give_up = away_since.value_or(now) + limit;
    if (now + reply.retry_after >= give_up) {
      const std::string advice = was_reached_ ? patience_.advice : "start `backlot serve`, or pass another --url";
      if (!advice.empty()) error.message = followed_by(error.message, advice);
      throw Failure{error};
    }
    // A key's rate is the ordinary pace of long work, so it is mentioned only once, and is no fault.
    const bool is_pace = error.code == errc::rate_limited;
    if (!std::exchange(is_pace ? has_told_of_pace_ : has_told, true)) {
      const std::string what = purpose.empty() ? "" : fmt::format(" to {}", purpose);
      display_.say(followed_by(error.message, fmt::format("trying again{} for up to {} s", what, limit.count())));
    }
    if (on_retry && !is_pace) on_retry(purpose, error);
    away_since = away_since.value_or(now);
    sleep_unless_interrupted(std::min(give_up, now + std::max<std::chrono::milliseconds>(backoff, reply.retry_after)));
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
bool is_gone(const Reply& reply) { return (reply.status == 404 || reply.status == 410) && !code_in(reply).empty(); }

bool is_rejection(const Reply& reply) {
  if (reply.status == 400 || reply.status == 413 || reply.status == 422) return true;
  return reply.status / 100 == 4 && !text_at(Json::parse(reply.body, nullptr, false), "/error/param").empty();
}

}  // namespace backlot::client
