#pragma once

#include <map>
#include <string>

#include <curl/curl.h>

namespace backlot::aws {

/// As libcurl reads it, so an IPv6 address is in brackets. Empty if that is no URL.
std::string host_of(const std::string& url);
bool is_loopback(const std::string& host);

/// Every request to the store or for credentials gets its URL here. If BACKLOT_AWS_HOSTS is set and does not list the
/// host, this throws "store_refused" before any look-up. That is what keeps the tests from real services.
void aim(CURL* curl, const std::string& url, const std::string& ca_bundle);

struct Question {
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;
  std::string body;
  std::string ca_bundle;
  /// The service is on this machine or its link, so no proxy can reach it, and it answers at once if it is there.
  bool is_local = false;
};

struct Answer {
  long status = 0;
  std::string body;
};

/// One try at a small request. Throws "store_unavailable" if there is no answer, or one that asks for another try.
Answer ask(const Question& question);

}  // namespace backlot::aws
