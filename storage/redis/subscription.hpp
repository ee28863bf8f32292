#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "storage/redis/primary.hpp"

namespace backlot {

/// The channel on which the store's scripts announce changes. Channels span databases, so it names its own.
std::string hint_channel(const RedisUrl& url);

/// A live session's own channel: see session_store.hpp.
std::string session_channel(const RedisUrl& url, const std::string& session);

/// A group's own channel, which has the topics group, lease and restart. Those are on no other.
std::string group_channel(const RedisUrl& url, const std::string& group);

/// Listens for hints on a thread of its own, and follows the primary for as long as it lives. Hints can be lost.
///
/// | topic    | subject                                         |
/// | job      | the id of a job that changed                    |
/// | lease    | the id of a job whose holder should renew now   |
/// | group    | the id of a group that has been granted a job   |
/// | capacity | the id of a group whose state changed           |
/// | webhook  | the id of a job whose webhook is due            |
/// | workflow | the id of a shot, a batch or a batch's job      |
/// | finishing | the id of a job whose files are to be made     |
/// | keys     | the id of a key that changed                    |
/// | forecast | a Forecast, as JSON                             |
class Subscription {
public:
  using Listener = std::function<void(std::string_view topic, std::string_view subject)>;
  Subscription(RedisPrimary& primary, std::string channel, Listener listener);

private:
  std::jthread thread_;
};

}  // namespace backlot
