#pragma once

#include <string>
#include <thread>

#include "storage/redis/url.hpp"

namespace backlot::backup {

/// The right to back a Redis up, or to restore into it. Meanwhile its janitors remove no object. A thread renews it,
/// and it lapses within 20 s if the process dies.
class Hold {
public:
  /// Waits for that of a process that has died. Throws a Failure if another goes on.
  explicit Hold(RedisUrl url);
  ~Hold();

  /// Throws a Failure unless it has been held all along.
  void confirm() const;

private:
  bool ask(const char* action) const;

  RedisUrl url_;
  std::string holder_;
  std::jthread renewer_;
};

}  // namespace backlot::backup
