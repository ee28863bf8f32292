#include "storage/redis/connection.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "scheduler/base/error.hpp"

namespace backlot {

/// hiredis connects and parses. The bytes go through OpenSSL here, since Debian's hiredis has no TLS.
struct RedisConnection::Socket {
  std::unique_ptr<redisContext, decltype(&redisFree)> redis{nullptr, redisFree};
  std::unique_ptr<SSL, decltype(&SSL_free)> tls{nullptr, SSL_free};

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

SSL_CTX* tls_context() {
  static SSL_CTX* const context = [] {
    SSL_CTX* created = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_verify(created, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_default_verify_paths(created);
    return created;
  }();
  return context;
}

}  // namespace

RedisConnection::RedisConnection(const RedisUrl& url, std::chrono::milliseconds timeout)
    : where_{url.where()}, timeout_{timeout}, socket_{std::make_unique<Socket>()} {
  const timeval limit{.tv_sec = timeout.count() / 1000, .tv_usec = timeout.count() % 1000 * 1000};
  socket_->redis.reset(url.socket.empty() ? redisConnectWithTimeout(url.host.c_str(), url.port, limit)
                                          : redisConnectUnixWithTimeout(url.socket.c_str(), limit));
  if (socket_->redis->err) fail(errc::redis_unavailable, socket_->redis->errstr);
  redisSetTimeout(socket_->redis.get(), limit);
  if (url.tls) start_tls(url.host);

  const auto set_up = [&](const std::vector<std::string_view>& command, std::string_view remedy) {
    const RedisReply reply = call(command);
    if (reply.is_error) fail(errc::redis_refused, fmt::format("{} Check the {} in --redis.", reply.text, remedy));
  };
  if (!url.password.empty())
    set_up({"AUTH", url.user.empty() ? "default" : url.user, url.password}, "user and password");
  if (url.database != 0) set_up({"SELECT", std::to_string(url.database)}, "database number");
}

RedisConnection::~RedisConnection() = default;

void RedisConnection::start_tls(const std::string& host) {
  socket_->tls.reset(SSL_new(tls_context()));
  SSL* tls = socket_->tls.get();
  SSL_set_fd(tls, socket_->redis->fd);
  SSL_set_tlsext_host_name(tls, host.c_str());
  SSL_set1_host(tls, host.c_str());
  if (SSL_connect(tls) == 1) return;
  ERR_clear_error();
  if (const long problem = SSL_get_verify_result(tls); problem != X509_V_OK) {
    fail(errc::redis_refused,
         fmt::format("its certificate is not trusted ({}). Set SSL_CERT_FILE to the certificate of "
                     "the authority that signed it.",
                     X509_verify_cert_error_string(problem)));
  }
  fail(errc::redis_unavailable, "the TLS handshake failed. If this server has no TLS, use redis:// and not rediss://.");
}

void RedisConnection::fail(ErrorCode code, std::string_view reason) const {
  throw Failure{Blame::dependency, code, fmt::format("Redis at {}: {}", where_, reason)};
}

bool RedisConnection::is_open() const { return !socket_->readable_within({}); }

void RedisConnection::send(const std::vector<std::string_view>& command) {
  std::string bytes = fmt::format("*{}\r\n", command.size());
  for (const std::string_view word : command) bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = socket_->write(rest);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail(errc::redis_unavailable, std::generic_category().message(errno));
    rest.remove_prefix(written);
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
    if (count <= 0) fail(errc::redis_unavailable, "the connection was lost");
    redisReaderFeed(reader, buffer, count);
  }
}

RedisReply RedisConnection::call(const std::vector<std::string_view>& command) {
  send(command);
  std::optional<RedisReply> reply = receive(timeout_);
  if (!reply) fail(errc::redis_unavailable, fmt::format("no answer within {} ms", timeout_.count()));
  return std::move(*reply);
}

}  // namespace backlot
