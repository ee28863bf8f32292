#include "storage/redis/url.hpp"

#include <regex>

#include <curl/curl.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

std::string unescaped(const std::string& text) {
  int length = 0;
  char* bytes = curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &length);
  std::string result(bytes, length);
  curl_free(bytes);
  return result;
}

}  // namespace

RedisUrl RedisUrl::parse(const std::string& url) {
  static const std::regex tcp{
      R"(redis(s?)://(?:(.*)@)?(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?(?:/(\d{0,4}))?)"};
  static const std::regex local{R"((?:redis\+)?unix:(?://)?(?:([^/].*)@)?(/[^?]+)(?:\?db=(\d{1,4}))?)"};

  RedisUrl parsed;
  std::string credentials;
  if (std::smatch part; std::regex_match(url, part, tcp)) {
    parsed.tls = part[1].length() > 0;
    credentials = part[2];
    parsed.host = part[3].matched ? part[3] : part[4];
    if (part[5].matched) parsed.port = std::stoi(part[5]);
    if (part[6].length() > 0) parsed.database = std::stoi(part[6]);
  } else if (std::regex_match(url, part, local)) {
    credentials = part[1];
    parsed.socket = unescaped(part[2]);
    if (part[3].matched) parsed.database = std::stoi(part[3]);
  }
  if ((parsed.host.empty() && parsed.socket.empty()) || parsed.port > 65535) {
    throw Failure{Blame::request, errc::invalid_option,
                  "--redis must be redis://[[user]:password@]host[:port][/database], the same with rediss:// for TLS, "
                  "or unix:///path/to/socket"};
  }

  // As in redis-cli, a lone word before the @ is a password.
  const std::size_t colon = credentials.find(':');
  if (colon != std::string::npos) parsed.user = unescaped(credentials.substr(0, colon));
  parsed.password = unescaped(credentials.substr(colon + 1));
  return parsed;
}

std::string RedisUrl::where() const { return socket.empty() ? fmt::format("{}:{}", host, port) : socket; }

}  // namespace backlot
