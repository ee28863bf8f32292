#include "storage/redis/connection.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "storage/redis/refusal.hpp"
#include "storage/redis/sentinels.hpp"
#include "storage/redis/tls.hpp"

namespace backlot {

/// hiredis connects and parses. The bytes go through OpenSSL here, since Debian's hiredis has no TLS.
struct RedisConnection::Socket {
  std::unique_ptr<redisContext, decltype(&redisFree)> redis{nullptr, redisFree};
  TlsStream tls{nullptr, SSL_free};

  ssize_t write(std::string_view bytes) const {
    if (tls) return SSL_write(tls.get(), bytes.data(), static_cast<int>(bytes.size()));
    return ::send(redis->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  ssize_t read(char* buffer, int size) const {
    return tls ? SSL_read(tls.get(), buffer, size) : ::recv(redis->fd, buffer, size, 0);
  }
  bool readable_within(std::chrono::milliseconds wait) const {
    pollfd watch{.fd = redis->fd, .events = POLLIN};
    return (tls && SSL_has_pending(tls.get())) || ::poll(&watch, 1, static_cast<int>(wait.count())) != 0;
  }
};

namespace {

RedisReply converted(const redisReply& reply) {
  RedisReply result{.is_error = reply.type == REDIS_REPLY_ERROR};
  if (reply.type == REDIS_REPLY_INTEGER) result.text = std::to_string(reply.integer);
  if (reply.str) result.text.assign(reply.str, reply.len);
  for (std::size_t i = 0; i < reply.elements; ++i) result.items.push_back(converted(*reply.element[i]));
  return result;
}

std::string encoded(const RedisCommand& command) {
  std::string bytes = fmt::format("*{}\r\n", command.size());
  for (const std::string_view word : command) bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  return bytes;
}

}  // namespace

RedisConnection::RedisConnection(const RedisUrl& url, std::chrono::milliseconds timeout)
    : timeout_{timeout}, socket_{std::make_unique<Socket>()} {
  const std::chrono::milliseconds patience = std::min<std::chrono::milliseconds>(timeout, std::chrono::seconds{1});
  open(url.sentinels ? url.at(Sentinels{url, *url.sentinels, patience}.ask().primary) : url);
}

void RedisConnection::open(const RedisUrl& url) {
  where_ = url.where();
  const timeval limit{.tv_sec = timeout_.count() / 1000, .tv_usec = timeout_.count() % 1000 * 1000};
  socket_->redis.reset(url.socket.empty() ? redisConnectWithTimeout(url.address.host.c_str(), url.address.port, limit)
                                          : redisConnectUnixWithTimeout(url.socket.c_str(), limit));
  if (socket_->redis->err) fail(errc::redis_unavailable, socket_->redis->errstr);
  redisSetTimeout(socket_->redis.get(), limit);
  if (url.tls) socket_->tls = start_tls(socket_->redis->fd, url, *url.tls);

  const auto set_up = [&](const RedisCommand& command, std::string_view remedy) {
    const RedisReply reply = call(command);
    if (reply.text.starts_with("ERR max number of clients")) throw redis_refusal(where_, reply.text);
    if (reply.is_error) fail(errc::redis_refused, fmt::format("{} Check the {} in --redis.", reply.text, remedy));
  };
  if (!url.password.empty())
    set_up({"AUTH", url.user.empty() ? "default" : url.user, url.password},
           url.is_sentinel ? "sentinel_username and sentinel_password" : "user and password");
  if (url.database != 0) set_up({"SELECT", std::to_string(url.database)}, "database number");
}

RedisConnection::~RedisConnection() = default;

void RedisConnection::fail(ErrorCode code, std::string_view reason) const { throw redis_failure(where_, code, reason); }

void RedisConnection::fail_transfer(std::string_view reason) const {
  const std::optional<std::string> refusal = socket_->tls ? certificate_refusal(*socket_->tls) : std::nullopt;
  if (refusal) fail(errc::redis_refused, *refusal);
  fail(errc::redis_unavailable, reason);
}

bool RedisConnection::is_open() const { return !socket_->readable_within({}); }

void RedisConnection::interrupt() { ::shutdown(socket_->redis->fd, SHUT_RDWR); }

void RedisConnection::send(const RedisCommand& command) { write(encoded(command)); }

void RedisConnection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = socket_->write(bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail_transfer(std::generic_category().message(errno));
    bytes.remove_prefix(written);
  }
}

std::optional<RedisReply> RedisConnection::receive(std::chrono::milliseconds wait) {
  redisReader* reader = socket_->redis->reader;
  while (true) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader, &parsed) != REDIS_OK)
      fail(errc::redis_refused, "it does not speak Redis's protocol");
    if (parsed) {
      const std::unique_ptr<void, decltype(&freeReplyObject)> owner{parsed, freeReplyObject};
      return converted(*static_cast<redisReply*>(parsed));
    }
    if (!socket_->readable_within(wait)) return std::nullopt;
    char buffer[16 * 1024];
    errno = 0;
    const ssize_t count = socket_->read(buffer, sizeof buffer);
    if (count < 0 && errno == EINTR) continue;  // The process was stopped and continued.
    if (count <= 0) fail_transfer("the connection was lost");
    redisReaderFeed(reader, buffer, count);
  }
}

RedisReply RedisConnection::call(const RedisCommand& command) {
  send(command);
  return await_reply();
}

std::vector<RedisReply> RedisConnection::call_all(const std::vector<RedisCommand>& commands) {
  std::string bytes;
  for (const RedisCommand& command : commands) bytes += encoded(command);
  write(bytes);
  std::vector<RedisReply> replies(commands.size());
  for (RedisReply& reply : replies) reply = await_reply();
  return replies;
}

RedisReply RedisConnection::await_reply() {
  std::optional<RedisReply> reply = receive(timeout_);
  if (!reply) fail(errc::redis_unavailable, fmt::format("no answer within {} ms", timeout_.count()));
  return std::move(*reply);
}

}  // namespace backlot
