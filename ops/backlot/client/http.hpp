#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ops/backlot/client/endpoint.hpp"
#include "scheduler/base/descriptor.hpp"

namespace backlot::client {

struct Reply {
  long status = 0;  ///< 0 if no whole reply came, and then the body says why.
  std::string body;
  bool was_lost = false;  ///< No whole reply came, though the server may have had the request.
  std::chrono::seconds retry_after{0};
  std::optional<bool> should_retry;  ///< From the header x-should-retry.
  std::string sha256;                ///< Of a download, if its ETag is one.
};

/// For a part of a URL.
std::string escaped(std::string_view text);

/// Requests to one server over a kept connection. One that stalls is given up, and sooner after SIGINT.
class Http {
public:
  /// Throws a Failure if the URL is not an http or https one.
  explicit Http(const Endpoint& endpoint);

  Reply get(std::string_view path);
  Reply post(std::string_view path, const std::string& json);
  /// For a request that may be sent again. The server may take minutes to check it.
  Reply post_once(std::string_view path, const std::string& json, std::string_view idempotency_key);
  Reply upload(std::string_view path, const std::string& file);
  /// The body of a 200 goes into `file`. Throws a Failure if that cannot be written.
  Reply download(std::string_view path, const Descriptor& file);
  Reply remove(std::string_view path);

  /// Without any password that it came with.
  const std::string& url() const { return shown_url_; }

private:
  struct Exchange;
  Reply send(std::string_view path, const Exchange& exchange);

  std::string base_url_;
  std::string shown_url_;
  std::string api_key_;
  bool is_local_ = false;
  std::shared_ptr<void> curl_;
};

}  // namespace backlot::client
