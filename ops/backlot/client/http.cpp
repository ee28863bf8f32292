#include "ops/backlot/client/http.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <optional>
#include <vector>

#include <curl/curl.h>
#include <fmt/core.h>

#include "ops/backlot/client/interrupt.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr long stall_seconds = 30;
constexpr long checking_seconds = 900;
constexpr curl_off_t longest_retry_after = 86'400;
constexpr const char* json_type = "Content-Type: application/json";
/// Long enough to learn the id of a job that was just submitted, and again to cancel it.
constexpr std::chrono::seconds grace_after_interrupt{3};

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner{text, &curl_free};
  return text ? text : "";
}

std::string service_root(std::string url) {
  url.erase(url.find_last_not_of('/') + 1);
  for (const std::string_view suffix : {"/v1/videos", "/v1"}) {
    if (url.ends_with(suffix)) url.resize(url.size() - suffix.size());
  }
  return url;
}

struct Receiver {
  CURL* curl;
  const Descriptor* file;
  std::string body;
  int write_error = 0;
};

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* state) {
  Receiver& receiver = *static_cast<Receiver*>(state);
  long status = 0;
  curl_easy_getinfo(receiver.curl, CURLINFO_RESPONSE_CODE, &status);
  if (!receiver.file || status != 200) {
    receiver.body.append(bytes, count);
  } else if (!receiver.file->write_all(bytes, count)) {
    receiver.write_error = errno;
    return 0;
  }
  return count;
}

std::size_t read_header(char* bytes, std::size_t /*one*/, std::size_t count, void* state) {
  constexpr std::size_t sha256_digits = 64;
  Reply& reply = *static_cast<Reply*>(state);
  std::string line{bytes, count};
  std::erase_if(line, [](unsigned char letter) { return std::isspace(letter) || letter == '"'; });
  std::ranges::transform(line, line.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (line == "x-should-retry:true" || line == "x-should-retry:false") reply.should_retry = line.ends_with("true");
  // A proxy may put W/ before a tag.
  const std::string last_digits = line.substr(line.find_last_not_of("0123456789abcdef") + 1);
  if (line.starts_with("etag:") && last_digits.size() == sha256_digits) reply.sha256 = last_digits;
  return count;
}

int should_abort(void* state, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  auto& deadline = *static_cast<std::optional<Clock::time_point>*>(state);
  if (!deadline && interrupted()) deadline = Clock::now() + grace_after_interrupt;
  return deadline && Clock::now() > *deadline;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const unsigned char byte : text) {
    const bool plain = std::isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
    safe += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return safe;
}

Http::Http(const Endpoint& endpoint) : api_key_{endpoint.api_key}, curl_{curl_easy_init(), &curl_easy_cleanup} {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url{curl_url(), &curl_url_cleanup};
  if (!curl_ || !url) throw std::bad_alloc{};
  curl_url_set(url.get(), CURLUPART_URL, endpoint.url.c_str(), CURLU_GUESS_SCHEME);
  if (const std::string scheme = url_part(url.get(), CURLUPART_SCHEME);
      (scheme != "http" && scheme != "https") || url_part(url.get(), CURLUPART_HOST).empty()) {
    throw Failure{Blame::request, errc::invalid_url,
                  fmt::format("'{}' is not a server's URL; it should be like http://127.0.0.1:8000", endpoint.url)};
  }
  base_url_ = service_root(url_part(url.get(), CURLUPART_URL));
  curl_url_set(url.get(), CURLUPART_PASSWORD, nullptr, 0);
  shown_url_ = service_root(url_part(url.get(), CURLUPART_URL));
  const std::string host = url_part(url.get(), CURLUPART_HOST);
  is_local_ = host == "localhost" || host == "[::1]" || host.starts_with("127.");
}

struct Http::Exchange {
  const char* method = nullptr;  ///< Unless it is GET, or POST for one with a body.
  const std::string* body = nullptr;
  std::vector<std::string> headers;
  long silent_seconds = stall_seconds;
  const Descriptor* file = nullptr;
};

Reply Http::get(std::string_view path) { return send(path, {}); }

Reply Http::post(std::string_view path, const std::string& json) {
  return send(path, {.body = &json, .headers = {json_type}});
}

Reply Http::post_once(std::string_view path, const std::string& json, std::string_view idempotency_key) {
  return send(path,
              {.body = &json,
               // A key may have been told to wait for the video of a JSON request.
               .headers = {json_type, "Prefer: respond-async", fmt::format("Idempotency-Key: {}", idempotency_key)},
               .silent_seconds = checking_seconds});
}

Reply Http::upload(std::string_view path, const std::string& file) {
  return send(
      path, {.body = &file, .headers = {"Content-Type: application/octet-stream"}, .silent_seconds = checking_seconds});
}

Reply Http::download(std::string_view path, const Descriptor& file) { return send(path, {.file = &file}); }

Reply Http::remove(std::string_view path) { return send(path, {.method = "DELETE"}); }

Reply Http::send(std::string_view path, const Exchange& exchange) {
  CURL* const curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, (base_url_ + std::string{path}).c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "backlot");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, stall_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, exchange.silent_seconds);
  // A proxy named in the environment cannot reach this machine's loopback.
  if (is_local_) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!api_key_.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, api_key_.c_str());
  }
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, &curl_slist_free_all};
  for (const std::string& header : exchange.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (exchange.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange.body->size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange.body->data());
  } else if (exchange.method) {
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange.method);
  } else {
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
  }

  Reply reply;
  Receiver receiver{curl, exchange.file};
  std::array<char, CURL_ERROR_SIZE> reason{};
  std::optional<Clock::time_point> deadline;
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &read_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &should_abort);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &deadline);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  long bytes_sent = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &bytes_sent);
  curl_easy_reset(curl);  // It points into this frame.
  if (receiver.write_error != 0) {
    errno = receiver.write_error;
    throw_errno(Blame::request, errc::output_not_writable, "cannot save a download");
  }
  if (result != CURLE_OK) {
    const bool speaks_no_http = result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WEIRD_SERVER_REPLY;
    return {.body = reason[0] != '\0' ? reason.data() : curl_easy_strerror(result),
            .was_lost = bytes_sent > 0 && !speaks_no_http};
  }
  reply.body = std::move(receiver.body);
  reply.retry_after = std::chrono::seconds{std::clamp<curl_off_t>(retry_after, 0, longest_retry_after)};
  return reply;
}

}  // namespace backlot::client
