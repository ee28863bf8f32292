#include "ops/backlot/service/redis_folder.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "actors/runtime/log.hpp"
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

}  // namespace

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

RedisSocket::RedisSocket(const fs::path& folder) {
  url_.socket = folder / "redis.sock";
  // hiredis leaves the last byte of sun_path unset, so the path's terminator must come before it.
  if (url_.socket.size() + 1 < sizeof(sockaddr_un::sun_path)) return;
  folder_ = Descriptor{::open(folder.c_str(), O_PATH | O_CLOEXEC)};
  url_.socket = fmt::format("/proc/self/fd/{}/redis.sock", folder_.get());
}

bool RedisSocket::answers() const {
  try {
    return !RedisConnection{url_, 2s}.call({"PING"}).is_error;
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace backlot
