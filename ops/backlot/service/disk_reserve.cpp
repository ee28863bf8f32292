#include "ops/backlot/service/disk_reserve.hpp"

#include <algorithm>
#include <fstream>

#include <fcntl.h>

#include "scheduler/base/descriptor.hpp"

namespace backlot {

namespace fs = std::filesystem;

namespace {

constexpr std::int64_t mebibyte = 1 << 20;
constexpr std::int64_t log_reserve = 32 * mebibyte;
constexpr std::int64_t spare_bytes = 4 * mebibyte;
constexpr const char* spare_name = "backlot-spare";

}  // namespace

std::int64_t DiskReserve::available() const {
  std::error_code unknown;
  return static_cast<std::int64_t>(std::min<std::uintmax_t>(fs::space(folder_, unknown).available, INT64_MAX));
}

/// The manifest's last line reads "file NAME seq 2 type i".
fs::path DiskReserve::current_log() const {
  const fs::path logs = folder_ / "appendonlydir";
  std::ifstream manifest{logs / "appendonly.aof.manifest"};
  fs::path current;
  for (std::string word; manifest >> word;) {
    if (word.ends_with(".incr.aof")) current = logs / word;
  }
  return current;
}

/// False if the file system says that it has no room, as it may for a quota.
bool DiskReserve::extend_log() {
  if (fs::path log = current_log(); log != log_) {
    log_ = std::move(log);
    allocated_ = 0;
  }
  std::error_code missing;
  const auto size = static_cast<std::int64_t>(fs::file_size(log_, missing));
  if (missing || allocated_ >= size + log_reserve) return true;
  const Descriptor file{::open(log_.c_str(), O_WRONLY | O_CLOEXEC)};
  // A little is left for a server that is starting.
  for (allocated_ = std::max(allocated_, size); allocated_ < size + log_reserve && available() >= 3 * mebibyte;
       allocated_ += mebibyte) {
    if (::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, allocated_, mebibyte) != 0)
      return errno != ENOSPC && errno != EDQUOT;
  }
  return true;
}

void DiskReserve::keep_spare() const {
  const Descriptor spare{::open((folder_ / spare_name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (spare) ::fallocate(spare.get(), 0, 0, spare_bytes);
}

bool DiskReserve::renew() {
  if (!extend_log() || available() < low_mark) return false;
  keep_spare();
  return true;
}

bool DiskReserve::make_room_to_start() {
  allocated_ = 0;  // Redis cuts off a write that failed, and with it all that lay beyond.
  if (available() < mebibyte) ::unlink((folder_ / spare_name).c_str());
  return available() >= mebibyte;
}

}  // namespace backlot
