#include "storage/redis/primary.hpp"

#include <array>

#include <fmt/core.h>

#include "storage/redis/refusal.hpp"
#include "storage/redis/sentinels.hpp"
#include "storage/redis/server_facts.hpp"

namespace backlot {
namespace {

using State = RedisStanding::State;

/// WAIT only covers this connection's own writes. So one is made, which follows all that the connection has read.
constexpr std::string_view barrier_script = R"(#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
redis.call('SET', KEYS[1] .. 'barrier', '', 'PX', 1000)
return redis.call('GET', KEYS[1] .. 'changes') or '0')";

bool syncs_each_write(RedisConnection& redis) {
  const LogSettings log = log_settings_of(redis);
  return log.lacking.empty() && log.hidden.empty();
}

}  // namespace

const char* name_of(State state) {
  return std::array{"unreachable", "replica", "unconfirmed", "primary"}.at(static_cast<std::size_t>(state));
}

RedisPrimary::RedisPrimary(RedisUrl url, PrimaryOptions options)
    : url_{std::move(url)},
      options_{std::move(options)},
      standing_{.replicas_needed = url_.replicas.value_or(url_.sentinels || options_.replica ? 1 : 0)} {
  if (url_.sentinels) sentinels_ = std::make_unique<Sentinels>(url_, *url_.sentinels, options_.timeout / 4);
}

RedisPrimary::~RedisPrimary() = default;

RedisPrimary::Link RedisPrimary::borrow() {
  Link link;
  try {
    if (std::optional<Link> spare = take_spare()) {
      if (!is_due_for_a_look() || (locate() == spare->address && inspect(*spare))) return std::move(*spare);
      drop_connections();
    }
    link.address = locate();
    link.redis = std::make_unique<RedisConnection>(url_.at(link.address), options_.timeout);
    if (inspect(link)) return link;
  } catch (const Failure&) {
    lose_touch(State::unreachable);
    throw;
  }
  lose_touch(State::replica);
  throw redis_failure(link.redis->where(), errc::redis_unavailable,
                      sentinels_ ? "it has become a replica, and the Sentinels have named no other primary yet."
                                 : "it is a read-only replica. Unless a failover is under way, give --redis the "
                                   "primary's endpoint, or the Sentinels with redis+sentinel://.");
}

std::optional<RedisPrimary::Link> RedisPrimary::take_spare() {
  std::unique_lock lock{mutex_};
  if (spares_.empty()) return std::nullopt;
  Link spare = std::move(spares_.back());
  spares_.pop_back();
  lock.unlock();
  if (spare.redis->is_open()) return spare;
  drop_connections();
  return std::nullopt;
}

bool RedisPrimary::is_due_for_a_look() {
  const std::lock_guard lock{mutex_};
  if (Clock::now() - looked_at_ < std::chrono::seconds{1}) return false;
  looked_at_ = Clock::now();
  return true;
}

/// While no Sentinel answers, none can fail the primary over.
RedisAddress RedisPrimary::locate() {
  if (!sentinels_) return url_.address;
  try {
    const SentinelView view = sentinels_->ask();
    const std::lock_guard lock{mutex_};
    known_replicas_ = view.replicas;
    return address_.emplace(view.primary);
  } catch (const Failure&) {
    const std::lock_guard lock{mutex_};
    if (!address_) throw;
    return *address_;
  }
}

/// False for a replica.
bool RedisPrimary::inspect(Link& link) {
  const Replication found = replication_of(*link.redis);
  if (found.is_replica) return false;

  std::unique_lock lock{mutex_};
  const bool is_new = history_ != found.history;
  const bool is_chosen = url_.replicas || url_.sentinels || options_.replica;
  if (is_new && !is_chosen && found.replicas == 0 && standing_.replicas_needed > 0) {
    lock.unlock();
    const bool may_be_alone = options_.lossy || syncs_each_write(*link.redis);
    lock.lock();
    if (may_be_alone) standing_.replicas_needed = 0;
  }
  if (!is_chosen && found.replicas > 0) standing_.replicas_needed = 1;
  if (history_ != found.history) {
    history_ = found.history;
    ++number_;
    ++batch_;
    spares_.clear();
  }
  standing_.state = State::primary;
  standing_.replicas = found.replicas;
  link.batch = batch_;
  return true;
}

void RedisPrimary::give_back(Link link) {
  const std::lock_guard lock{mutex_};
  if (link.batch == batch_) spares_.push_back(std::move(link));
}

void RedisPrimary::drop_connections() {
  const std::lock_guard lock{mutex_};
  ++batch_;
  spares_.clear();
  if (history_ == "") history_.reset();  // A server that hides who it is may be another each time.
}

void RedisPrimary::lose_touch(State state) {
  drop_connections();
  const std::lock_guard lock{mutex_};
  standing_.state = state;
}

RedisStanding RedisPrimary::standing() const {
  const std::lock_guard lock{mutex_};
  RedisStanding standing = standing_;
  if (standing.state == State::primary && standing.replicas_needed > 0 && in_doubt_)
    standing.state = State::unconfirmed;
  return standing;
}

void RedisPrimary::confirm(Link& link) { await_replicas(link, options_.timeout / 2); }

void RedisPrimary::expect_confirmation(Link& link) {
  const RedisStanding last = standing();
  const bool too_few = last.replicas < last.replicas_needed && !options_.replica;
  if (in_doubt_ || too_few) await_replicas(link, options_.timeout / (too_few ? 100 : 8));
}

void RedisPrimary::await_replicas(Link& link, std::chrono::milliseconds patience) {
  const int needed = standing().replicas_needed;
  try {
    const std::string count = options_.replica ? "0" : std::to_string(needed);
    const std::vector<RedisReply> replies = link.redis->call_all(
        {{"EVAL", barrier_script, "1", redis_key_prefix}, {"WAIT", count, std::to_string(patience.count())}});
    if (replies[1].text.starts_with("ERR unknown command") || replies[1].text.starts_with("NOPERM")) {
      throw redis_failure(link.redis->where(), errc::redis_refused,
                          "it has replicas, but does not allow WAIT. Allow it, or add ?replicas=0 to --redis if its "
                          "writes are safe without that.");
    }
    for (const RedisReply& reply : replies) {
      if (reply.is_error) throw redis_refusal(link.redis->where(), reply.text);
    }
    const int reached = options_.replica ? static_cast<int>(options_.replica()) : std::stoi(replies[1].text);
    if (reached < needed) {
      throw redis_failure(link.redis->where(), errc::redis_unavailable,
                          fmt::format("{} of its replicas are in step, and a write needs {}. Start or mend them. With "
                                      "?replicas=0 in --redis it serves alone, and a failover can lose jobs.",
                                      reached, needed));
    }
    if (sentinels_) require_settled(link, reached);
    confirmed_changes_ = std::stoll(replies[0].text);
    in_doubt_ = false;
  } catch (const Failure&) {
    in_doubt_ = true;
    drop_connections();
    throw;
  }
}

/// A replica that has not answered may be the one that is being promoted, while the others still follow the old
/// primary.
void RedisPrimary::require_settled(const Link& link, int replicas_reached) {
  if (const std::lock_guard lock{mutex_}; replicas_reached >= known_replicas_) return;
  const SentinelView view = sentinels_->ask();
  if (view.primary == link.address && view.is_settled()) return;
  throw redis_failure(link.redis->where(), errc::redis_unavailable,
                      view.primary != link.address || view.failing_over
                          ? "the Sentinels are putting another primary in its place."
                          : fmt::format("only {} of its {} Sentinels answer, so it may no longer be the primary.",
                                        view.answered, view.asked));
}

}  // namespace backlot
