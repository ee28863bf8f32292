#include "api/access/cors.hpp"

#include <algorithm>
#include <regex>

#include <fmt/core.h>

#include "api/request/text.hpp"

namespace backlot {
namespace {

constexpr const char* exposed_headers =
    "Accept-Ranges, Content-Disposition, Content-Range, ETag, Retry-After, WWW-Authenticate, X-Inference-Time-S, "
    "X-Model, X-Request-Id, X-Stage-Durations, X-Step, X-Takes, X-Warnings, openai-poll-after-ms, x-should-retry";

bool is_under_admin(const http::Request& request) { return request.path.starts_with("/admin"); }

/// The value of Access-Control-Allow-Origin. Empty if there is to be none.
std::string_view allowed_as(const http::Request& request, std::span<const std::string> allowed) {
  if (is_from_named_origin(request, allowed)) return request.header("origin");
  return !is_under_admin(request) && std::ranges::count(allowed, "*") > 0 ? "*" : "";
}

}  // namespace

std::string normalise_origin(std::string& origin) {
  constexpr std::size_t longest = 300;
  const std::string text = request::lowercase(request::trimmed(origin));
  const std::regex form{R"(([a-z][a-z0-9+.-]*)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([1-9][0-9]{0,4}))?([/?#].*)?)"};
  std::smatch parts;
  if (text == "*") {
    origin = text;
    return {};
  }
  if (text.size() > longest || !std::regex_match(text, parts, form) ||
      (parts[3].matched && std::stoi(parts[3]) > 65535)) {
    return fmt::format(
        "'{}' is not an origin; write a scheme, a whole host name in ASCII and any port, as in "
        "https://app.example.com or http://localhost:5173",
        request::excerpt(origin));
  }
  const bool usual_port = (parts[1] == "http" && parts[3] == "80") || (parts[1] == "https" && parts[3] == "443");
  const std::string port = parts[3].matched && !usual_port ? ":" + parts[3].str() : "";
  const std::string plain = fmt::format("{}://{}{}", parts[1].str(), parts[2].str(), port);
  if (parts[4].matched) return fmt::format("an origin has no path, not even a slash; write {}", plain);
  origin = plain;
  return {};
}

bool is_from_named_origin(const http::Request& request, std::span<const std::string> allowed) {
  return !is_under_admin(request) && std::ranges::count(allowed, request.header("origin")) > 0;
}

decltype(http::Response::headers) cors_headers(const http::Request& request, std::span<const std::string> allowed) {
  if (allowed.empty()) return {};
  const std::string origin{allowed_as(request, allowed)};
  // Also without an Origin, or a cache would give what <video> fetched to a script, which could not read it.
  if (origin.empty()) return {{"Vary", "Origin"}};
  return {
      {"Vary", "Origin"}, {"Access-Control-Allow-Origin", origin}, {"Access-Control-Expose-Headers", exposed_headers}};
}

bool is_preflight(const http::Request& request) {
  return request.method == "OPTIONS" && !request.header("origin").empty() &&
         !request.header("access-control-request-method").empty();
}

http::Response preflight_reply(const http::Request& request, std::span<const std::string> allowed) {
  if (allowed_as(request, allowed).empty()) return http::error_response(403, origin_refusal(request));
  http::Response response{.status = 204,
                          .headers = {{"Access-Control-Allow-Methods", "GET, HEAD, POST, DELETE"},
                                      {"Access-Control-Max-Age", "7200"},
                                      {"Vary", "Access-Control-Request-Headers"}}};
  // SDKs add headers of their own, and none gives a page any right.
  if (const std::string_view asked = request.header("access-control-request-headers"); !asked.empty())
    response.headers.emplace_back("Access-Control-Allow-Headers", asked);
  return response;
}

Error origin_refusal(const http::Request& request) {
  if (is_under_admin(request))
    return {Blame::request, errc::origin_not_allowed,
            "/admin is closed to pages of other origins, even with --cors-origin."};
  return {Blame::request, errc::origin_not_allowed,
          fmt::format("This server does not allow pages of {}. If that origin is yours, name it in --cors-origin.",
                      request::excerpt(request.header("origin")))};
}

}  // namespace backlot
