#include "actors/worker/lora_shelf.hpp"

#include <algorithm>
#include <mutex>

#include <fcntl.h>
#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "workers/contract/inputs.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

/// Longer than ranks take from their job's start to opening its files. After that, removal does not hurt them.
constexpr std::chrono::minutes safe_from_removal{10};

/// Over what is on the shelf, but not over downloads.
std::mutex shelf_mutex;

std::uintmax_t bytes_in(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::recursive_directory_iterator{folder}) {
    if (file.is_regular_file() && !file.is_symlink()) bytes += file.file_size();
  }
  return bytes;
}

void make_room(const fs::path& folder, std::uintmax_t wanted) {
  constexpr std::uintmax_t for_clips = 1 << 30;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::uintmax_t total = wanted;
  for (const auto& entry : fs::directory_iterator{folder}) {
    if (entry.path().has_extension()) continue;  // It is still arriving.
    entries.emplace_back(entry.last_write_time(), entry.path());
    total += bytes_in(entry);
  }
  std::ranges::sort(entries);
  for (const auto& [used_at, path] : entries) {
    const bool has_room = total <= LoraShelf::budget_bytes && fs::space(folder).available > wanted + for_clips;
    if (has_room || used_at + safe_from_removal > fs::file_time_type::clock::now()) return;
    total -= bytes_in(path);
    fs::remove_all(path);
  }
}

void download(ObjectReader& reader, const fs::path& to) {
  const Descriptor file{::open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  std::vector<char> room(Spool::block_bytes);
  while (const std::size_t count = reader.read(room)) {
    if (!file.write_all(room.data(), count))
      throw_errno(Blame::group, errc::disk_full, "keeping a LoRA in the scratch folder");
  }
}

/// False if neither the `local` file nor the object is what the job was accepted with. Objects never change, so one
/// that is on this host is only linked.
bool place(const StoredObject& object, const fs::path& local, const fs::path& to, ObjectStore& objects) {
  const auto is_right = [&] { return fs::exists(to) && Content::of_file(to).sha256() == object.sha256; };
  std::error_code absent;
  if (const auto path = objects.local_path(object.key)) {
    fs::create_symlink(*path, to);
  } else if (std::cmp_equal(fs::file_size(local, absent), object.bytes)) {
    fs::copy_file(local, to, absent);
  }
  if (is_right()) return true;
  fs::remove(to);
  try {
    download(*objects.open(object.key, 0), to);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
  }
  return is_right();
}

/// Removes a folder on every path out of a scope.
struct Arriving {
  fs::path path;

  ~Arriving() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

}  // namespace

void LoraShelf::fetch(const Lora& lora, ObjectStore& objects) const {
  const fs::path entry = folder / lora.digest();
  {
    const std::lock_guard lock{shelf_mutex};
    if (fs::exists(path_of(lora, folder))) return fs::last_write_time(entry, fs::file_time_type::clock::now());
    fs::remove_all(entry);  // Its link may have lost its object.
    fs::create_directories(folder);
    make_room(folder, lora.weights.bytes);
  }

  const Arriving arriving{entry.string() + "." + random_hex(8)};
  const fs::path weights = arriving.path / lora.file;
  fs::create_directories(weights.parent_path());
  if (!place(lora.weights, library.empty() ? "" : library / lora.file, weights, objects) ||
      (lora.settings && !place(*lora.settings, {}, weights.parent_path() / lora_settings_file, objects))) {
    throw Failure{
        Blame::request, errc::lora_lost,
        fmt::format("the LoRA '{}' is missing or damaged in the object store; submit the job again", lora.name)};
  }
  const std::lock_guard lock{shelf_mutex};
  if (!fs::exists(entry)) fs::rename(arriving.path, entry);
}

}  // namespace backlot
