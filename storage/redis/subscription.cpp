#include "storage/redis/subscription.hpp"

#include <chrono>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 1s;
constexpr int quiet_polls_before_ping = 3;
constexpr auto pause_before_retry = 100ms;

/// Returns when asked to stop, when a ping goes unanswered, or when there is a new primary.
void listen(RedisPrimary& primary, const std::string& channel, const Subscription::Listener& listener,
            const std::stop_token& stop) {
  const std::int64_t number = primary.number();
  const RedisPrimary::Link link = primary.borrow();
  RedisConnection& redis = *link.redis;
  const std::stop_callback on_stop{stop, [&] { redis.interrupt(); }};
  if (redis.call({"SUBSCRIBE", channel}).is_error) return;
  for (int quiet = 0; !stop.stop_requested() && quiet < 2 * quiet_polls_before_ping && primary.number() == number;) {
    const auto reply = redis.receive(poll_interval);
    quiet = reply ? 0 : quiet + 1;
    if (quiet == quiet_polls_before_ping) redis.send({"PING"});
    if (!reply || reply->items.size() != 3 || reply->items[0].text != "message") continue;
    const std::string_view hint = reply->items[2].text;
    const std::size_t space = hint.find(' ');
    listener(hint.substr(0, space), hint.substr(space + 1));
  }
}

}  // namespace

std::string hint_channel(const RedisUrl& url) { return "{backlot}:hints:" + std::to_string(url.database); }

std::string session_channel(const RedisUrl& url, const std::string& session) {
  return hint_channel(url) + ":" + session;
}

std::string group_channel(const RedisUrl& url, const std::string& group) {
  return hint_channel(url) + ":group:" + group;
}

Subscription::Subscription(RedisPrimary& primary, std::string channel, Listener listener)
    : thread_{[&primary, channel = std::move(channel), listener = std::move(listener)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          try {
            listen(primary, channel, listener, stop);
          } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): those who poll Redis report the outage.
          }
          if (!stop.stop_requested()) std::this_thread::sleep_for(pause_before_retry);
        }
      }} {}

}  // namespace backlot
