#include "storage/redis/sentinels.hpp"

#include <map>

#include <fmt/core.h>

#include "storage/redis/connection.hpp"
#include "storage/redis/refusal.hpp"

namespace backlot {
namespace {

Failure sentinel_refusal(const RedisUrl& sentinel, const std::string& name, const std::string& reply) {
  const auto with = [&](std::string_view reason) {
    return redis_failure(sentinel.where(), errc::redis_refused, reason);
  };
  if (reply.starts_with("NOAUTH"))
    return with("this Sentinel wants a password. Add ?sentinel_password=PASSWORD to --redis.");
  if (reply.starts_with("NOPERM"))
    return with("this Sentinel's user needs: +sentinel|master +sentinel|get-master-addr-by-name.");
  if (reply.find("No such master") != std::string::npos)
    return with(fmt::format("this Sentinel watches no primary named '{}'. SENTINEL MASTERS lists the names.", name));
  if (reply.starts_with("ERR unknown command"))
    return with("it is no Sentinel. List the Sentinels in --redis, whose port is usually 26379.");
  return redis_refusal(sentinel.where(), reply);
}

SentinelView question(RedisConnection& connection, const RedisUrl& sentinel, const std::string& name) {
  // In the middle of a failover only the first gives the new address. The second comes later, so the epoch is at
  // least that address's.
  const std::vector<RedisReply> replies =
      connection.call_all({{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name}, {"SENTINEL", "MASTER", name}});
  const std::vector<RedisReply>& address = replies[0].items;
  const std::vector<RedisReply>& listed = replies[1].items;
  if (address.size() != 2 || listed.empty()) {
    throw sentinel_refusal(sentinel, name, replies[replies[0].is_error ? 0 : 1].text);
  }
  std::map<std::string, std::string> field;
  for (std::size_t i = 0; i + 1 < listed.size(); i += 2) field[listed[i].text] = listed[i + 1].text;
  const auto number = [](const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10); };
  const auto flagged = [&](std::string_view flag) { return field["flags"].find(flag) != std::string::npos; };
  const bool has_moved = field["ip"] != address[0].text || field["port"] != address[1].text;
  return {.primary = {address[0].text, static_cast<int>(number(address[1].text))},
          .epoch = number(field["config-epoch"]),
          .replicas = static_cast<int>(number(field["num-slaves"])),
          .failing_over = !has_moved && (flagged("failover_in_progress") || flagged("o_down"))};
}

}  // namespace

Sentinels::Sentinels(const RedisUrl& url, const SentinelSettings& settings, std::chrono::milliseconds timeout)
    : name_{settings.name}, timeout_{timeout} {
  for (const RedisAddress& address : settings.addresses) {
    sentinels_.push_back({{.address = address,
                           .tls = url.tls,
                           .user = settings.user,
                           .password = settings.password,
                           .is_sentinel = true}});
    threads_.emplace_back(
        [this, &sentinel = sentinels_.back()](const std::stop_token& stop) { serve(sentinel, stop); });
  }
}

void Sentinels::serve(Sentinel& sentinel, const std::stop_token& stop) {
  std::optional<RedisConnection> connection;
  std::unique_lock lock{mutex_};
  while (asked_.wait(lock, stop, [&] { return round_ > sentinel.answered; }) && !stop.stop_requested()) {
    const std::int64_t round = round_;
    lock.unlock();
    std::optional<SentinelView> view;
    std::optional<Error> error;
    try {
      if (!connection || !connection->is_open()) connection.emplace(sentinel.url, timeout_);
      view = question(*connection, sentinel.url, name_);
    } catch (const Failure& failure) {
      connection.reset();
      error = failure.error();
    }
    lock.lock();
    sentinel.answered = round;
    sentinel.view = std::move(view);
    sentinel.error = std::move(error);
    answered_.notify_all();
  }
}

bool Sentinels::has_heard_enough(std::int64_t round) const {
  std::size_t views = 0;
  bool all_done = true;
  for (const Sentinel& sentinel : sentinels_) {
    const bool done = sentinel.answered >= round;
    if (!done && !sentinel.error) return false;
    views += done && sentinel.view ? 1 : 0;
    all_done = all_done && done;
  }
  return all_done || 2 * views >= sentinels_.size();
}

SentinelView Sentinels::ask() {
  std::unique_lock lock{mutex_};
  const std::int64_t round = ++round_;
  asked_.notify_all();
  answered_.wait_for(lock, 2 * timeout_, [&] { return has_heard_enough(round); });

  std::vector<SentinelView> views;
  Error trouble{Blame::dependency, errc::redis_unavailable, "none in time"};
  for (const Sentinel& sentinel : sentinels_) {
    if (sentinel.answered >= round && sentinel.view) views.push_back(*sentinel.view);
    if (sentinel.error && trouble.code != errc::redis_refused) trouble = *sentinel.error;
  }
  if (views.empty()) throw Failure{trouble.blame, trouble.code, "No Sentinel answered. " + trouble.message};

  SentinelView latest = std::ranges::max(views, {}, &SentinelView::epoch);
  for (const SentinelView& view : views) {
    if (view.primary != latest.primary) continue;
    latest.failing_over = latest.failing_over || view.failing_over;
    latest.replicas = std::max(latest.replicas, view.replicas);
  }
  latest.answered = static_cast<int>(views.size());
  latest.asked = static_cast<int>(sentinels_.size());
  return latest;
}

}  // namespace backlot
