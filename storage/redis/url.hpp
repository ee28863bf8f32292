#pragma once

#include <string>

namespace backlot {

struct RedisUrl {
  std::string host;
  int port = 6379;
  std::string socket;  ///< A Unix socket, instead of host and port.
  bool tls = false;
  std::string user;
  std::string password;
  int database = 0;

  /// Reads redis://[[user]:password@]host[:port][/database], the same with rediss://, or
  /// unix://[[user]:password@]/path[?db=N]. Its errors do not repeat the password.
  static RedisUrl parse(const std::string& url);

  /// For messages: without credentials.
  std::string where() const;
};

}  // namespace backlot
