#include "ops/backlot/service/private_redis.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "actors/runtime/log.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "scheduler/base/error.hpp"
#include "storage/redis/connection.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

/// Redis compresses each key by itself, so the start of one can be read in a dump as well as in a log.
bool holds_our_keys(const fs::path& path) {
  std::ifstream file{path, std::ios::binary};
  while (file.ignore(std::numeric_limits<std::streamsize>::max(), redis_key_prefix.front())) {
    std::string_view rest = redis_key_prefix.substr(1);
    for (; !rest.empty() && file.peek() == rest.front(); file.get()) rest.remove_prefix(1);
    if (rest.empty()) return true;
  }
  return false;
}

/// `redis` is a common name, and a server that started there would take over another's dump or log.
void refuse_foreign_data(const fs::path& folder) {
  if (fs::exists(folder / "owner.lock")) return;
  std::vector<fs::path> files;
  for (const char* name : {"dump.rdb", "appendonly.aof"}) {
    if (fs::exists(folder / name)) files.push_back(folder / name);
  }
  if (const fs::path logs = folder / "appendonlydir"; fs::is_directory(logs)) {
    files.insert(files.end(), fs::directory_iterator{logs}, {});
  }
  if (files.empty() || std::ranges::any_of(files, holds_our_keys)) return;
  throw Failure{Blame::request, errc::data_folder,
                fmt::format("{} holds the data of a Redis that backlot has not used; choose another --data-dir",
                            folder.string())};
}

/// Unlike the time of a write, a copy does not carry this over.
std::pair<std::time_t, long> arrived_at(const fs::path& file) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/// Somebody who puts a dump beside the log of a server that has run here expects it to be read.
void refuse_ignored_dump(const fs::path& dump, const fs::path& logs) {
  const auto is_older = [&](const fs::directory_entry& log) { return arrived_at(log) < arrived_at(dump); };
  if (!fs::exists(dump) || !fs::exists(dump.parent_path() / "redis.log")) return;
  if (!std::ranges::all_of(fs::directory_iterator{logs}, is_older)) return;
  throw Failure{Blame::request, errc::data_folder,
                fmt::format("{} would be ignored, since Redis reads the log in {}; to restore from the dump, move that "
                            "folder away, or else move the dump away",
                            dump.string(), logs.string())};
}

/// A Redis that keeps a log ignores a dump, and would start empty. It does take a dump for the beginning of a log.
void start_log_from_dump(const fs::path& folder) {
  const fs::path dump = folder / "dump.rdb";
  const fs::path log = folder / "appendonly.aof";
  const fs::path logs = folder / "appendonlydir";
  if (fs::exists(logs / "appendonly.aof.manifest")) return refuse_ignored_dump(dump, logs);
  if (fs::exists(log)) return;
  if (!fs::exists(dump)) {
    const fs::path misplaced = folder.parent_path() / "dump.rdb";
    if (!fs::exists(misplaced)) return;
    throw Failure{Blame::request, errc::data_folder,
                  fmt::format("{} is a dump of a Redis, which would not be read there; to restore from it, move it to "
                              "{}, or else choose another --data-dir",
                              misplaced.string(), dump.string())};
  }
  const fs::path partial = folder / "appendonly.aof.partial";
  fs::copy_file(dump, partial, fs::copy_options::overwrite_existing);
  ::fsync(Descriptor{::open(partial.c_str(), O_RDONLY | O_CLOEXEC)}.get());
  fs::rename(partial, log);
  fs::rename(dump, folder / fmt::format("dump.rdb.restored-{}", std::time(nullptr)));
  logging::info("restoring from {}", dump.string());
}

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

  start_log_from_dump(folder_);

  url_.socket = folder_ / "redis.sock";
  if (url_.socket.size() >= sizeof(sockaddr_un::sun_path)) {
    folder_handle_ = Descriptor{::open(folder_.c_str(), O_PATH | O_CLOEXEC)};
    url_.socket = fmt::format("/proc/self/fd/{}/redis.sock", folder_handle_.get());
  }

  for (const auto deadline = std::chrono::steady_clock::now() + 5min; !answers(); std::this_thread::sleep_for(10ms)) {
    if ((process_ && !process_->running()) || std::chrono::steady_clock::now() > deadline) {
      throw Failure{Blame::dependency, errc::redis_unavailable,
                    fmt::format("the private redis-server did not start; see {}", (folder_ / "redis.log").string())};
    }
    if (!process_) keep_running();
  }
  if (!process_) logging::info("adopted the redis-server that was left running in {}", folder_.string());
}

PrivateRedis::~PrivateRedis() {
  try {
    RedisConnection{url_, 10s}.call({"SHUTDOWN", "NOSAVE"});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a server that shuts down closes without a reply.
  }
}

bool PrivateRedis::answers() const {
  try {
    return !RedisConnection{url_, 2s}.call({"PING"}).is_error;
  } catch (const Failure&) {
    return false;
  }
}

void PrivateRedis::keep_running() {
  const Descriptor lock = try_lock(folder_ / "server.lock");
  if (!lock) return;
  if (process_) logging::error("the private redis-server {}; starting it again", process_->wait());
  // The socket's path is relative because a socket's may be only 107 bytes long.
  std::vector<std::string> command{"redis-server", "--dir", folder_, "--logfile", "redis.log"};
  command.insert(command.end(), {"--port", "0", "--unixsocket", "redis.sock", "--unixsocketperm", "600"});
  command.insert(command.end(), {"--appendonly", "yes", "--appendfsync", "always", "--save", ""});
  if (throwaway_) command.insert(command.begin(), {"setpriv", "--pdeathsig", "KILL"});
  try {
    process_.emplace(command, std::vector{lock.get()});
  } catch (const Failure& failure) {
    throw Failure{Blame::dependency, errc::redis_unavailable,
                  failure.error().message + "; install redis-server, or pass --redis URL"};
  }
}

}  // namespace backlot
