#include "ops/backlot/client/replies.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::client {

std::string text_at(const Json& json, const char* pointer, std::string_view otherwise) {
  const Json::json_pointer path{pointer};
  return json.contains(path) && json[path].is_string() ? json[path].get<std::string>() : std::string{otherwise};
}

std::string code_in(const Reply& reply) { return text_at(Json::parse(reply.body, nullptr, false), "/error/code"); }

std::string followed_by(std::string_view message, std::string_view remark) {
  if (message.ends_with('.')) message.remove_suffix(1);
  return fmt::format("{}; {}", message, remark);
}

bool is_outage(const Reply& reply) {
  return reply.status == 0 || reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

Error error_in(const Reply& reply, const Http& http) {
  if (reply.status == 0) {
    return {Blame::dependency, errc::server_unavailable, fmt::format("no answer from {}: {}", http.url(), reply.body)};
  }
  const Json body = Json::parse(reply.body, nullptr, false);
  std::string message = text_at(body, "/error/message");
  if (message.empty()) message = fmt::format("{} answered with HTTP status {}", http.url(), reply.status);
  if (reply.status == 401) message += " (give the key with --api-key)";
  return {is_outage(reply) ? Blame::dependency : Blame::request,
          ErrorCode::named(text_at(body, "/error/code", errc::http_error.name())), message,
          text_at(body, "/error/param")};
}

}  // namespace backlot::client
