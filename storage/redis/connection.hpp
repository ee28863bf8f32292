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

using RedisCommand = std::vector<std::string_view>;

/// One blocking connection, for one thread at a time. With Sentinels, it is to the primary that they name at present.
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

  const std::string& where() const { return where_; }

  RedisReply call(const RedisCommand& command);
  /// In one round trip.
  std::vector<RedisReply> call_all(const std::vector<RedisCommand>& commands);
  void send(const RedisCommand& command);

  /// From any thread: ends the connection, and with it any wait.
  void interrupt();

  /// The next reply or pushed message, or nothing if none came within `wait`.
  std::optional<RedisReply> receive(std::chrono::milliseconds wait);

private:
  struct Socket;
  void open(const RedisUrl& url);
  void write(std::string_view bytes);
  RedisReply await_reply();
  [[noreturn]] void fail_transfer(std::string_view reason) const;
  [[noreturn]] void fail(ErrorCode code, std::string_view reason) const;

  std::string where_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<Socket> socket_;
};

}  // namespace backlot
