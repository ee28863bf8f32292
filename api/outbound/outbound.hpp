#pragma once

#include <chrono>
#include <map>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "api/outbound/url.hpp"
#include "scheduler/base/content.hpp"

namespace backlot {

struct OutboundRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;

  /// For all of it: names, connections, redirects and the last byte.
  std::chrono::milliseconds timeout{15'000};
  std::size_t max_bytes = 64 * 1024;  ///< Of the reply's body.
  /// Only the status and the headers matter: a body that is too long, too slow or cut off just ends the read.
  bool body_optional = false;
  /// Each is checked like the first URL, and followed by a plain GET. With 0, a redirect is a reply like any other.
  int redirects = 0;
  std::stop_token stop;
  Spool* download = nullptr;  ///< If set, it gets the body of a successful reply, and no other is kept.
};

struct OutboundReply {
  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;  ///< Names in lower case.
  std::string body;
};

/// Makes a request to a URL that a client gave us. It connects only to addresses that it has checked, never through a
/// proxy. It blocks, and any thread may call it.
///
/// Throws what check_url() throws, or a Failure that blames the dependency: "unreachable", "timed_out",
/// "reply_too_large", "too_many_redirects" or "stopped".
OutboundReply send(const OutboundRequest& request, const UrlPolicy& policy);

}  // namespace backlot
