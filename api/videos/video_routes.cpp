#include <charconv>

#include <fmt/core.h>

#include "actors/runtime/removal.hpp"
#include "api/request/fields.hpp"
#include "api/request/form.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"
#include "storage/backup/deployment.hpp"

namespace backlot {

http::Response job_response(const Call& call, const Job& job) {
  http::Response response = http::json_response(video_object(call.api, call.request, job));
  // OpenAI's SDK keeps the first value that it sees for the whole wait, so this must not be an estimate.
  response.headers.emplace_back("openai-poll-after-ms", "1000");
  return response;
}

bool query_flag(const http::Request& request, const std::string& name) {
  const request::Field flag{name, query_value(request, name).value_or("false")};
  if (!flag.as_boolean().has_value()) flag.reject("true or false");
  return *flag.as_boolean();
}

std::optional<std::string> query_value(const http::Request& request, std::string_view name) {
  for (auto& [key, value] : parse_query(request.query)) {
    if (key == name && !value.empty()) return std::move(value);
  }
  return std::nullopt;
}

PageRequest requested_page(const http::Request& request) {
  PageRequest page{.after = query_value(request, "after")};
  if (const auto limit = query_value(request, "limit")) {
    const auto [end, error] = std::from_chars(limit->data(), limit->data() + limit->size(), page.limit);
    if (error != std::errc{} || *end != '\0' || page.limit < 0 || page.limit > 100) {
      throw Failure{Blame::request, errc::invalid_value, "limit must be a whole number from 0 to 100.", "limit"};
    }
  }
  const std::string order = query_value(request, "order").value_or("desc");
  if (order != "asc" && order != "desc")
    throw Failure{Blame::request, errc::invalid_value, "order must be asc or desc.", "order"};
  page.ascending = order == "asc";
  return page;
}

Json page_object(Json items, bool more) {
  const Json first_id = items.empty() ? Json{} : items.front().at("id");
  const Json last_id = items.empty() ? Json{} : items.back().at("id");
  return {
      {"object", "list"}, {"data", std::move(items)}, {"first_id", first_id}, {"last_id", last_id}, {"has_more", more}};
}

Job job_or_refuse(JobAnswer answer, const std::string& id) {
  if (answer.job) return std::move(*answer.job);
  if (answer.verdict == Verdict::expired) {
    throw Failure{Blame::request, errc::video_expired, fmt::format("{} was removed when its retention ran out.", id)};
  }
  throw Failure{Blame::request, errc::not_found, fmt::format("There is no video {}.", id)};
}

Answer create_video(const Call& call) {
  return submit(call, [](const Call& call, const Job& job, ReplyForm form) -> Answer {
    if (form == ReplyForm::job) return job_response(call, job);
    const bool can_be_collected = !call.request.header("idempotency-key").empty() || !job.request.webhook_url.empty() ||
                                  !call.key.webhook_url.empty();
    return Follow{.job = job, .form = form, .cancel_if_left = !can_be_collected, .key = call.key};
  });
}

Answer get_video(const Call& call) {
  return job_response(call, job_or_refuse(call.api.store.find(call.tenant, call.id), call.id));
}

Answer follow_video(const Call& call) {
  return Follow{
      .job = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id), .every_change = true, .key = call.key};
}

Answer cancel_video(const Call& call) {
  return job_response(call, job_or_refuse(call.api.store.cancel(call.tenant, call.id), call.id));
}

Answer delete_video(const Call& call) {
  return remove_video(call, http::json_response({{"id", call.id}, {"object", "video.deleted"}, {"deleted", true}}));
}

Answer remove_video(const Call& call, http::Response reply) {
  if (const Verdict verdict = call.api.store.remove(call.tenant, call.id); verdict != Verdict::done) {
    job_or_refuse({.verdict = verdict}, call.id);
  }
  return Deferred{SlowPool::files, [call, reply = std::move(reply)] {
                    try {
                      if (call.api.custody == Custody::held && !backup::is_being_backed_up(call.api.store.scripts()))
                        remove_job_objects(call.api.objects, call.id, "it was deleted");
                    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the janitor will see to the files.
                    }
                    return reply;
                  }};
}

Answer refuse_operation(const Call& /*call*/) {
  throw Failure{Blame::request, errc::unsupported_operation,
                "Remixes, edits and characters are not supported. Make a new video with POST /v1/videos, where "
                "references can name a video or an asset."};
}

}  // namespace backlot
