#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/error_code.hpp"
#include "storage/redis/url.hpp"

namespace backlot {

struct RedisReply {
  bool is_error = false;
  std::string text;  ///< A string, a status, an error's message or an integer's digits.
  std::vector<RedisReply> items;
};

/// One blocking connection, for one thread at a time.
///
/// Throws a Failure that blames the dependency: "redis_refused" if waiting will not help (a wrong password, a bad
/// certificate), or else "redis_unavailable". A command that threw may still have run, and the connection
/// is then useless.
class RedisConnection {
public:
  RedisConnection(const RedisUrl& url, std::chrono::milliseconds timeout);
  ~RedisConnection();

  /// For a connection that has lain idle: whether the server has not closed it meanwhile.
  bool is_open() const;

  RedisReply call(const std::vector<std::string_view>& command);
  void send(const std::vector<std::string_view>& command);

  /// The next reply or pushed message, or nothing if none came within `wait`.
  std::optional<RedisReply> receive(std::chrono::milliseconds wait);

private:
  struct Socket;
  void start_tls(const std::string& host);
  [[noreturn]] void fail(ErrorCode code, std::string_view reason) const;

  std::string where_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<Socket> socket_;
};

}  // namespace backlot
