#pragma once

#include <optional>
#include <string>
#include <vector>

namespace backlot {

struct RedisAddress {
  std::string host;
  int port = 6379;

  std::string text() const;
  bool operator==(const RedisAddress&) const = default;
};

/// Files in PEM. They are read for each connection, so they can be renewed while backlot runs.
struct RedisTls {
  std::string authority;  ///< Empty: those that the system trusts.
  std::string certificate;
  std::string key;
};

struct SentinelSettings {
  std::vector<RedisAddress> addresses;
  std::string name;  ///< Of the primary that they watch.
  std::string user;
  std::string password;
};

struct RedisUrl {
  RedisAddress address;
  std::string socket;                         ///< A Unix socket, instead of the address.
  std::optional<SentinelSettings> sentinels;  ///< They name the address.
  std::optional<RedisTls> tls;
  std::string user;
  std::string password;
  int database = 0;
  bool is_sentinel = false;     ///< It names one of another URL's Sentinels.
  std::optional<int> replicas;  ///< How many must have a write. Nothing: see RedisPrimary.

  /// Reads the forms that docs/redis.md lists. Its errors do not repeat a password.
  static RedisUrl parse(const std::string& url);

  /// The same user and database, on one server.
  RedisUrl at(RedisAddress server) const;

  /// For messages: without credentials.
  std::string where() const;
};

}  // namespace backlot
