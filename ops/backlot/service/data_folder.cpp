#include "ops/backlot/service/data_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "actors/runtime/log.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view scratch_prefix = "backlot-";
constexpr const char* scratch_mark = ".backlot-scratch";

/// `scratch` is a common name, so the parent may well be somebody's own.
bool is_our_scratch(const fs::directory_entry& entry) {
  std::error_code ignored;
  return entry.path().filename().string().starts_with(scratch_prefix) && !entry.is_symlink(ignored) &&
         fs::is_regular_file(entry.path() / scratch_mark, ignored);
}

void remove_if_abandoned(const fs::path& folder) {
  const Descriptor lock{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return;
  std::error_code error;
  fs::remove_all(folder, error);
  if (error) return logging::warning("cannot remove {}: {}", folder.string(), error.message());
  logging::info("removed {}: the process that wrote it has gone", folder.string());
}

}  // namespace

Descriptor try_lock(const fs::path& path) {
  Descriptor file{::open(path.c_str(), O_CLOEXEC | (fs::is_directory(path) ? O_RDONLY : O_RDWR | O_CREAT), 0600)};
  if (!file) throw_errno(Blame::group, errc::data_folder, "opening " + path.string());
  return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Descriptor{};
}

void create_private_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) {
    throw Failure{Blame::group,
                  error.value() == ENOSPC || error.value() == EDQUOT ? errc::disk_full : errc::data_folder,
                  fmt::format("cannot create {}: {}; choose another --data-dir", folder.string(), error.message())};
  }
}

ScratchFolder::ScratchFolder(const fs::path& parent) : path_{parent / (std::string{scratch_prefix} + random_hex(12))} {
  create_private_folder(parent);
  // Held while sweeping, or another process's folder could be taken for dead before it has been locked.
  const Descriptor turn{::open(parent.c_str(), O_RDONLY | O_CLOEXEC)};
  ::flock(turn.get(), LOCK_EX);
  for (const fs::directory_entry& other : fs::directory_iterator{parent}) {
    if (is_our_scratch(other)) remove_if_abandoned(other.path());
  }
  create_private_folder(path_);
  lock_ = try_lock(path_);
  try_lock(path_ / scratch_mark);  // Which creates it.
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace backlot
