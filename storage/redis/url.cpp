#include "storage/redis/url.hpp"

#include <regex>
#include <sstream>

#include <curl/curl.h>
#include <fmt/format.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

constexpr int sentinel_port = 26379;

[[noreturn]] void refuse_url(std::string_view reason) {
  throw Failure{Blame::request, errc::invalid_option, fmt::format("--redis {}", reason)};
}

[[noreturn]] void refuse_form() {
  refuse_url(
      "must be redis://[[user]:password@]host[:port][/database], "
      "redis+sentinel://[[user]:password@]host[:port],host[:port]/name[/database], either with rediss for TLS, "
      "or unix:///path/to/socket");
}

std::string unescaped(const std::string& text) {
  int length = 0;
  char* bytes = curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &length);
  std::string result(bytes, length);
  curl_free(bytes);
  return result;
}

RedisAddress parse_address(const std::string& text, int usual_port) {
  static const std::regex form{R"((?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?)"};
  std::smatch part;
  if (!std::regex_match(text, part, form)) refuse_form();
  const int port = part[3].matched ? std::stoi(part[3]) : usual_port;
  if (port > 65535) refuse_form();
  return {part[1].matched ? part[1] : part[2], port};
}

std::vector<RedisAddress> parse_sentinels(const std::string& list) {
  std::vector<RedisAddress> addresses;
  std::istringstream items{list};
  for (std::string item; std::getline(items, item, ',');) {
    const RedisAddress address = parse_address(item, sentinel_port);
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);  // Each has one vote.
  }
  return addresses;
}

int small_number(std::string_view option, const std::string& text) {
  static const std::regex form{R"(\d{1,4})"};
  if (!std::regex_match(text, form)) refuse_url(fmt::format("needs a whole number for its option '{}'", option));
  return std::stoi(text);
}

void set_option(RedisUrl& url, const std::string& name, const std::string& value) {
  const auto tls = [&]() -> RedisTls& {
    if (!url.tls) refuse_url(fmt::format("has the option '{}', which needs TLS; begin it with rediss", name));
    return *url.tls;
  };
  const auto sentinels = [&]() -> SentinelSettings& {
    if (!url.sentinels) refuse_url(fmt::format("has the option '{}', which needs redis+sentinel://", name));
    return *url.sentinels;
  };
  if (name == "db") {
    url.database = small_number(name, value);
  } else if (name == "replicas") {
    url.replicas = small_number(name, value);
  } else if (name == "ssl_ca_certs") {
    tls().authority = value;
  } else if (name == "ssl_certfile") {
    tls().certificate = value;
  } else if (name == "ssl_keyfile") {
    tls().key = value;
  } else if (name == "sentinel_username") {
    sentinels().user = value;
  } else if (name == "sentinel_password") {
    sentinels().password = value;
  } else {
    // It is not repeated, since it may be the rest of a password that has an & in it.
    refuse_url(
        "has an option that is none of db, replicas, ssl_ca_certs, ssl_certfile, ssl_keyfile, sentinel_username and "
        "sentinel_password; percent-encode any punctuation in their values");
  }
}

void set_options(RedisUrl& url, const std::string& query) {
  std::istringstream options{query};
  for (std::string option; std::getline(options, option, '&');) {
    const std::size_t equals = option.find('=');
    set_option(url, option.substr(0, equals), equals == std::string::npos ? "" : unescaped(option.substr(equals + 1)));
  }
  if (url.tls && url.tls->certificate.empty() && !url.tls->key.empty())
    refuse_url("has ssl_keyfile without ssl_certfile");
}

}  // namespace

std::string RedisAddress::text() const {
  return fmt::format(fmt::runtime(host.find(':') == std::string::npos ? "{}:{}" : "[{}]:{}"), host, port);
}

RedisUrl RedisUrl::parse(const std::string& url) {
  static const std::regex tcp{R"(redis(s?)://(?:(.*)@)?([^/?]+)(?:/(\d{0,4}))?(?:\?(.*))?)"};
  static const std::regex watched{R"(redis(s?)\+sentinel://(?:(.*)@)?([^/?]+)/([^/?]+)(?:/(\d{0,4}))?(?:\?(.*))?)"};
  static const std::regex local{R"((?:redis\+)?unix:(?://)?(?:([^/].*)@)?(/[^?]+)(?:\?(.*))?)"};

  RedisUrl parsed;
  std::smatch part;
  std::string credentials;
  if (std::regex_match(url, part, local)) {
    credentials = part[1];
    parsed.socket = unescaped(part[2]);
  } else {
    if (std::regex_match(url, part, tcp)) {
      parsed.address = parse_address(part[3], parsed.address.port);
    } else if (std::regex_match(url, part, watched)) {
      parsed.sentinels = {parse_sentinels(part[3]), unescaped(part[4])};
    } else {
      refuse_form();
    }
    if (part[1].length() > 0) parsed.tls.emplace();
    credentials = part[2];
    if (const auto& database = part[part.size() - 2]; database.length() > 0) parsed.database = std::stoi(database);
  }
  set_options(parsed, part[part.size() - 1]);

  // As in redis-cli, a lone word before the @ is a password.
  const std::size_t colon = credentials.find(':');
  if (colon != std::string::npos) parsed.user = unescaped(credentials.substr(0, colon));
  parsed.password = unescaped(credentials.substr(colon + 1));
  return parsed;
}

RedisUrl RedisUrl::at(RedisAddress server) const {
  RedisUrl direct = *this;
  direct.address = std::move(server);
  direct.sentinels.reset();
  return direct;
}

std::string RedisUrl::where() const {
  if (!sentinels) return socket.empty() ? address.text() : socket;
  std::vector<std::string> addresses;
  for (const RedisAddress& each : sentinels->addresses) addresses.push_back(each.text());
  return fmt::format("{}/{}", fmt::join(addresses, ","), sentinels->name);
}

}  // namespace backlot
