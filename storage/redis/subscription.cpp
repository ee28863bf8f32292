#include "storage/redis/subscription.hpp"

#include <chrono>

#include "scheduler/base/error.hpp"
#include "storage/redis/connection.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
constexpr int quiet_polls_before_ping = 20;

/// Returns when asked to stop, or when a ping goes unanswered.
void listen(const RedisUrl& url, const std::string& channel, const Subscription::Listener& listener,
            const std::stop_token& stop) {
  RedisConnection redis{url, 2s};
  if (redis.call({"SUBSCRIBE", channel}).is_error) return;
  for (int quiet = 0; !stop.stop_requested() && quiet < 2 * quiet_polls_before_ping;) {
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

Subscription::Subscription(RedisUrl url, std::string channel, Listener listener)
    : thread_{[url = std::move(url), channel = std::move(channel),
               listener = std::move(listener)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          try {
            listen(url, channel, listener, stop);
          } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): those who poll Redis report the outage.
          }
          if (!stop.stop_requested()) std::this_thread::sleep_for(poll_interval);
        }
      }} {}

}  // namespace backlot
