#include "storage/objects/aws/http.hpp"

#include <array>
#include <cstdlib>
#include <memory>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "storage/objects/aws/credentials.hpp"

namespace backlot::aws {
namespace {

constexpr std::size_t max_answer_bytes = 1 << 20;

std::size_t collect(char* bytes, std::size_t /*one*/, std::size_t count, void* body) {
  return static_cast<std::string*>(body)->append(bytes, count).size() > max_answer_bytes ? 0 : count;
}

}  // namespace

std::string host_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts{curl_url(), &curl_url_cleanup};
  char* host = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  curl_url_get(parts.get(), CURLUPART_HOST, &host, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner{host, &curl_free};
  return host ? host : "";
}

bool is_loopback(const std::string& host) {
  if (in_addr address{}; ::inet_pton(AF_INET, host.c_str(), &address) == 1) return host.starts_with("127.");
  return host == "[::1]" || host == "localhost" || host.ends_with(".localhost");
}

void aim(CURL* curl, const std::string& url, const std::string& ca_bundle) {
  const std::string host = host_of(url);
  if (host.empty()) refuse("an endpoint in the AWS_* variables or the profile is no URL");
  const char* const allowed = std::getenv("BACKLOT_AWS_HOSTS");
  if (allowed && fmt::format(",{},", allowed).find(',' + host + ',') == std::string::npos) {
    refuse(fmt::format("{} is not one of BACKLOT_AWS_HOSTS", host));
  }
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  if (!ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, ca_bundle.c_str());
  if (is_loopback(host)) curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

Answer ask(const Question& question) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{curl_slist_append(nullptr, "Expect:"),
                                                                      &curl_slist_free_all};
  for (const auto& [name, value] : question.headers) {
    if (value.find_first_of("\r\n") != std::string::npos) refuse(fmt::format("the {} has a line break", name));
    headers.reset(curl_slist_append(headers.release(), fmt::format("{}: {}", name, value).c_str()));
  }
  Answer answer;
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner{curl_easy_init(), &curl_easy_cleanup};
  CURL* const curl = owner.get();
  if (!curl) throw std::bad_alloc{};
  aim(curl, question.url, question.ca_bundle);
  if (question.is_local) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (question.method != "GET") curl_easy_setopt(curl, CURLOPT_POSTFIELDS, question.body.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, question.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, question.is_local ? 1L : 5L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, question.is_local ? 5L : 10L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);

  const auto fail = [&](std::string_view why) {
    throw Failure{Blame::dependency, errc::store_unavailable, fmt::format("{}: {}", host_of(question.url), why)};
  };
  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK) {
    fail(reason[0] != '\0' ? reason.data() : curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  if (answer.status >= 500 || answer.status == 429) fail(fmt::format("it answered with {}", answer.status));
  return answer;
}

}  // namespace backlot::aws
