#include "api/http/message.hpp"

#include <charconv>

#include "scheduler/base/json.hpp"

namespace backlot::http {
namespace {

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() && number >= 0 ? std::optional{number} : std::nullopt;
}

}  // namespace

std::string_view Request::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view{} : found->second;
}

Response json_response(const Json& body, int status) {
  return {.status = status, .headers = {{"Content-Type", "application/json"}}, .body = to_text(body)};
}

Response error_response(int status, const Error& error, int retry_seconds) {
  const Json details{{"message", error.message},
                     {"type", error_type(status)},
                     {"param", error.param.empty() ? Json{} : Json(error.param)},
                     {"code", error.code}};
  Response response =
      json_response({{"error", details}, {"message", error.message}, {"detail", error.message}}, status);
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429)
    response.headers.emplace_back("Retry-After", std::to_string(retry_seconds > 0 ? retry_seconds : 10));
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  if (status == 500 || status == 502 || error.code == errc::outcome_unknown)
    response.headers.emplace_back("x-should-retry", "false");
  return response;
}

std::optional<ByteRange> parse_range(std::string_view header, std::int64_t size) {
  constexpr std::string_view unit = "bytes=";
  const std::size_t dash = header.find('-');
  if (!header.starts_with(unit) || dash == std::string_view::npos) return std::nullopt;
  const std::string_view from = header.substr(unit.size(), dash - unit.size());
  const std::string_view to = header.substr(dash + 1);

  const auto last = whole_number(to);
  if (from.empty() && last) return ByteRange{size - std::min(*last, size), std::min(*last, size)};
  const auto first = whole_number(from);
  if (!first || (!to.empty() && (!last || *last < *first))) return std::nullopt;
  if (*first >= size) return ByteRange{};
  return ByteRange{*first, std::min(last.value_or(size), size - 1) - *first + 1};
}

}  // namespace backlot::http
