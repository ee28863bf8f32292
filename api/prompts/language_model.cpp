#include "api/prompts/language_model.hpp"

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "api/outbound/outbound.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"
#include "scheduler/base/json.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot {
namespace {

constexpr std::size_t most_reply_bytes = 1 << 20;
constexpr std::size_t quoted_bytes = 300;

OutboundReply post_question(const RewriterSettings& settings, const Question& question, const std::stop_token& stop) {
  const Json messages = Json::array(
      {{{"role", "system"}, {"content", question.instructions}}, {{"role", "user"}, {"content", question.task}}});
  OutboundRequest request{.method = "POST",
                          .url = settings.url.substr(0, settings.url.find_last_not_of('/') + 1) + "/chat/completions",
                          .headers = {{"Content-Type", "application/json"}},
                          .body = to_text({{"model", settings.model}, {"messages", messages}}),
                          .timeout = question.timeout,
                          .max_bytes = most_reply_bytes,
                          .stop = stop};
  if (!settings.key.empty()) request.headers.emplace_back("Authorization", "Bearer " + settings.key);
  try {
    return send(request, {.allow_private = true});  // The operator chose it, not a client.
  } catch (const Failure& failure) {
    const ErrorCode code = failure.error().code;
    if (code == errc::stopped) throw;
    logging::warning("--rewrite-url: {}", failure.what());
    if (code == errc::timed_out)
      reject_answer(fmt::format("it did not answer within {:g} s", question.timeout.count() / 1000.0));
    reject_answer(code == errc::reply_too_large ? "its reply is too long" : "it could not be reached");
  }
}

/// Some servers repeat a wrong key in their complaint.
std::string start_without_key(std::string body, const std::string& key) {
  for (std::size_t at = 0; !key.empty() && (at = body.find(key, at)) < quoted_bytes; at += key.size()) {
    body.replace(at, key.size(), key.size(), '*');
  }
  return body.substr(0, quoted_bytes);
}

Json member_at(const Json& reply, const char* pointer) {
  const Json::json_pointer place{pointer};
  return reply.contains(place) ? reply.at(place) : Json{};
}

std::string string_at(const Json& reply, const char* pointer) {
  const Json text = member_at(reply, pointer);
  return text.is_string() ? text.get<std::string>() : "";
}

std::int64_t count_at(const Json& reply, const char* pointer) {
  const Json count = member_at(reply, pointer);
  return count.is_number_unsigned() && count <= INT32_MAX ? count.get<std::int64_t>() : 0;
}

std::string_view after_reasoning(std::string_view text) {
  constexpr std::string_view end = "</think>";
  const std::size_t found = text.rfind(end);
  return request::trimmed(found == std::string_view::npos ? text : text.substr(found + end.size()));
}

ModelAnswer answer_in(const Json& reply) {
  if (!member_at(reply, "/choices/0/message").is_object()) reject_answer("its reply is no chat completion");
  const Json ending = member_at(reply, "/choices/0/finish_reason");
  if (ending == "length") reject_answer("its answer was cut off at its limit of tokens");
  if (ending == "content_filter") reject_answer("its content filter refused the request");
  if (const std::string why = string_at(reply, "/choices/0/message/refusal"); !why.empty()) reject_as_refused(why);

  const std::string content = string_at(reply, "/choices/0/message/content");
  const std::string_view text = after_reasoning(content);
  if (text.empty()) reject_answer("it gave an empty answer");
  return {std::string{text}, {count_at(reply, "/usage/prompt_tokens"), count_at(reply, "/usage/completion_tokens")}};
}

}  // namespace

void reject_answer(std::string reason) { throw Failure{Blame::dependency, errc::rewrite_failed, std::move(reason)}; }

void reject_as_refused(std::string_view why) {
  reject_answer(fmt::format("it refused, saying \"{}\"", abridged(request::trimmed(why), quoted_bytes)));
}

ModelAnswer ask_language_model(const RewriterSettings& settings, const Question& question,
                               const std::stop_token& stop) {
  const OutboundReply reply = post_question(settings, question, stop);
  if (reply.status != 200) {
    logging::warning("--rewrite-url answered with HTTP {}: {}", reply.status,
                     start_without_key(reply.body, settings.key));
    reject_answer(fmt::format("it answered with HTTP {}", reply.status));
  }
  Json parsed;
  try {
    parsed = request::parse_json(reply.body, "its reply");
  } catch (const Failure&) {
    reject_answer("its reply is not JSON");
  }
  return answer_in(parsed);
}

}  // namespace backlot
