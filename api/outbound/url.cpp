#include "api/outbound/url.hpp"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include <curl/curl.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

using Clock = std::chrono::steady_clock;

/// A URL may hold a secret, so no message quotes more of it than its host.
[[noreturn]] void reject(std::string_view reason) {
  throw Failure{Blame::request, errc::invalid_value,
                fmt::format("the URL should be like https://example.com/path, but {}", reason)};
}

Destination parse(const std::string& url) {
  if (url.size() > max_url_bytes) reject(fmt::format("it has more than {} bytes", max_url_bytes));
  std::string escaped;
  for (const char letter : url) {
    if (static_cast<unsigned char>(letter) < ' ') reject("it has a control character");
    escaped += letter == ' ' ? "%20" : std::string(1, letter);  // As a browser would.
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed{curl_url(), &curl_url_cleanup};
  if (!parsed) throw std::bad_alloc{};
  const CURLUcode status = curl_url_set(parsed.get(), CURLUPART_URL, escaped.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (status != CURLUE_OK) reject(fmt::format("it cannot be read ({})", curl_url_strerror(status)));

  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owner{text, &curl_free};
    return std::string{text ? text : ""};
  };
  if (const std::string scheme = part(CURLUPART_SCHEME); scheme != "http" && scheme != "https") {
    reject("it starts with neither http:// nor https://");
  }
  std::string host = part(CURLUPART_HOST);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (host.empty()) reject("it has no host");
  if (std::ranges::any_of(host, [](unsigned char letter) { return letter > '~'; })) {
    reject("its host is not ASCII; use the host's xn-- form");
  }
  return {.url = part(CURLUPART_URL), .host = std::move(host), .port = part(CURLUPART_PORT, CURLU_DEFAULT_PORT)};
}

/// getaddrinfo() can be neither timed out nor interrupted, so it is left behind instead.
std::vector<std::string> resolve(const Resolver& resolver, const std::string& name, Clock::time_point deadline,
                                 const std::stop_token& stop) {
  struct Lookup {
    std::mutex mutex;
    std::condition_variable_any done;
    std::optional<std::vector<std::string>> addresses;
  };
  const auto lookup = std::make_shared<Lookup>();
  std::thread{[lookup, resolver, name] {
    std::vector<std::string> addresses = resolver(name);
    const std::lock_guard lock{lookup->mutex};
    lookup->addresses = std::move(addresses);
    lookup->done.notify_one();
  }}.detach();
  std::unique_lock lock{lookup->mutex};
  lookup->done.wait_until(lock, stop, deadline, [&] { return lookup->addresses.has_value(); });
  return lookup->addresses.value_or(std::vector<std::string>{});
}

}  // namespace

Destination find_destination(const std::string& url, const UrlPolicy& policy, Clock::time_point deadline,
                             const std::stop_token& stop) {
  Destination destination = parse(url);
  const std::string& host = destination.host;
  destination.addresses = is_address(host) ? std::vector{host} : resolve(policy.resolve, host, deadline, stop);
  if (!policy.allow_private && !std::ranges::all_of(destination.addresses, is_public_address)) {
    throw Failure{Blame::request, errc::url_not_allowed,
                  fmt::format("{} is not on the public internet; use a public URL, or start the server with "
                              "--allow-private-urls",
                              host)};
  }
  return destination;
}

void check_url(const std::string& url, const UrlPolicy& policy) {
  if (policy.allow_private) {
    parse(url);
  } else {
    find_destination(url, policy, Clock::now() + std::chrono::seconds{2}, {});
  }
}

}  // namespace backlot
