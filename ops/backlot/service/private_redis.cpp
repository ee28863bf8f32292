#include "ops/backlot/service/private_redis.hpp"

#include <algorithm>
#include <thread>

#include "actors/runtime/log.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "scheduler/base/cgroups.hpp"
#include "scheduler/base/error.hpp"
#include "storage/redis/connection.hpp"

namespace backlot {

using namespace std::chrono_literals;

namespace {

/// New jobs are then refused before the kernel kills anything. A rewrite of the log can need as much again.
std::string memory_limit() { return std::to_string(usable_memory() / 2); }

}  // namespace

PrivateRedis::PrivateRedis(std::filesystem::path folder, bool throwaway)
    : folder_{std::move(folder)}, throwaway_{throwaway} {
  create_private_folder(folder_);
  refuse_foreign_data(folder_);
  // A predecessor that was just killed may take a moment to let go.
  for (int tries = 0; !(ownership_ = try_lock(folder_ / "owner.lock")); ++tries) {
    if (tries == 20) {
      throw Failure{Blame::request, errc::data_folder,
                    fmt::format("another backlot is using {}; stop it, or choose another --data-dir",
                                folder_.parent_path().string())};
    }
    std::this_thread::sleep_for(50ms);
  }

  if (!reserve_.make_room_to_start())
    throw Failure{Blame::dependency, errc::disk_full, fmt::format("the disk of {} is full", folder_.string())};
  start_log_from_dump(folder_);
  socket_.emplace(folder_);
  for (const auto deadline = Clock::now() + 5min; !socket_->answers(); std::this_thread::sleep_for(10ms)) {
    if ((process_ && !process_->running()) || Clock::now() > deadline) {
      throw Failure{Blame::dependency, errc::redis_unavailable,
                    fmt::format("the private redis-server did not start; see {}", (folder_ / "redis.log").string())};
    }
    if (const Descriptor lock = process_ ? Descriptor{} : try_lock(folder_ / "server.lock")) start(lock);
  }
  if (!process_) logging::info("adopted the redis-server that was left running in {}", folder_.string());
  watch_disk();
}

PrivateRedis::~PrivateRedis() {
  try {
    RedisConnection{url(), 10s}.call({"SHUTDOWN", "NOSAVE"});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a server that shuts down closes without a reply.
  }
}

void PrivateRedis::start(const Descriptor& lock) {
  // The socket's path is relative because a socket's may be only 107 bytes long.
  std::vector<std::string> command{"redis-server", "--dir", folder_, "--logfile", "redis.log"};
  command.insert(command.end(), {"--port", "0", "--unixsocket", "redis.sock", "--unixsocketperm", "600"});
  command.insert(command.end(), {"--appendonly", "yes", "--appendfsync", "always", "--save", ""});
  command.insert(command.end(), {"--maxmemory", memory_limit(), "--maxmemory-policy", "noeviction"});
  if (throwaway_) command.insert(command.begin(), {"setpriv", "--pdeathsig", "KILL"});
  try {
    process_.emplace(command, std::vector{lock.get()});
  } catch (const Failure& failure) {
    throw Failure{Blame::dependency, errc::redis_unavailable,
                  failure.error().message + "; install redis-server, or pass --redis URL"};
  }
  started_at_ = Clock::now();
  refuses_work_ = false;
}

void PrivateRedis::tend() {
  watch_disk();
  restart_if_dead();
}

void PrivateRedis::restart_if_dead() {
  if (process_ && process_->running()) return;
  const Clock::time_point now = Clock::now();
  const auto put_off = [&] {
    next_start_ = now + pause_;
    pause_ = std::clamp<Clock::duration>(2 * pause_, 250ms, 10s);
  };
  if (process_) {
    logging::error("the private redis-server {}; starting it again{}", process_->wait(),
                   disk_is_full_ ? " once its disk has room" : "");
    process_.reset();
    if (now - started_at_ > 1min) pause_ = {};
    put_off();
  }
  if (now < next_start_) return;
  try {
    const Descriptor lock = try_lock(folder_ / "server.lock");
    if (lock && reserve_.make_room_to_start()) start(lock);
  } catch (const Failure& failure) {
    logging::error("cannot look after the private redis-server: {}", failure.what());
    put_off();
  }
}

void PrivateRedis::watch_disk() {
  if (throwaway_) return;
  const bool was_full = std::exchange(disk_is_full_, !reserve_.renew());
  if (disk_is_full_ && !was_full) {
    logging::error("the disk of {} is full, so new work is refused; delete videos or other files until {} MiB is free",
                   folder_.string(), DiskReserve::low_mark >> 20);
  }
  if (was_full && !disk_is_full_) logging::info("the disk of {} has room again", folder_.string());
  if (refuses_work_ == disk_is_full_) return;
  try {
    // Only the scripts that take new work need memory to spare. A rewrite would begin a log that has no reserve.
    const RedisReply reply =
        RedisConnection{url(), 2s}.call({"CONFIG", "SET", "maxmemory", disk_is_full_ ? "1" : memory_limit(),
                                         "auto-aof-rewrite-percentage", disk_is_full_ ? "0" : "100"});
    if (!reply.is_error) refuses_work_ = disk_is_full_;
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
  }
}

}  // namespace backlot
