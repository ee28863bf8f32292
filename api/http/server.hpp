#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "api/http/message.hpp"

namespace backlot::http {

struct ServerLimits {
  std::uint32_t header_bytes = 32 * 1024;
  std::uint64_t body_bytes = 320 << 20;  ///< The largest video, in base64, and some images.
  /// On disk at once, not counting each request's first `small_body_bytes`.
  std::int64_t all_body_bytes = std::int64_t{8} << 30;
  std::int64_t small_body_bytes = 128 * 1024;
  std::size_t message_bytes = 24 << 20;          ///< On a WebSocket: an image of 15 MiB in base64, and its prompts.
  int connections = 6400;                        ///< One more closes another, as ConnectionTable chooses.
  std::chrono::milliseconds idle{620'000};       ///< Between requests: longer than load balancers keep a connection.
  std::chrono::milliseconds headers{10'000};     ///< From a request's first byte to the end of its headers.
  std::chrono::milliseconds stall{30'000};       ///< For any progress in reading a body or writing a reply.
  int slowest_body_bytes_per_second = 8 * 1024;  ///< On average, after a grace of `stall`.
};

/// An HTTP/1.1 server on a thread of its own.
class Server {
public:
  /// It is called on the server's thread, and must not block.
  using Handler = std::function<void(std::shared_ptr<Exchange>)>;
  /// Whose share of the connections and the bodies a request takes, before its body is read. Empty if it has no key. It
  /// runs on the server's thread too.
  using TenantOf = std::function<std::string(const Request&)>;
  /// Learns how long the handler took to begin each reply. It runs on the server's thread too.
  using Observer = std::function<void(const Request&, int status, std::chrono::duration<double>)>;
  /// Headers for any reply to a request, the server's own refusals among them. It may be given only a part of a head.
  /// It runs on the server's thread too.
  using HeadersFor = std::function<decltype(Response::headers)(const Request&)>;

  /// Binds, so that a port in use is known before anything else starts. Port 0 picks a free one.
  Server(const std::string& host, int port, ServerLimits limits = {});
  ~Server();

  int port() const;
  bool on_loopback() const;

  void start(Handler handler, TenantOf tenant_of, Observer observer = {}, HeadersFor headers_for = {});

  /// Stops accepting, gives replies under way up to `grace` to finish, and calls the handler no more. Exchanges stay
  /// safe to use until the server is destroyed.
  void stop(std::chrono::milliseconds grace);

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace backlot::http
