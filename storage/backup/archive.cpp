#include "storage/backup/archive.hpp"

#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "storage/backup/crew.hpp"
#include "storage/backup/records.hpp"

namespace backlot::backup {

namespace fs = std::filesystem;

void Damage::add(const std::string& key) {
  constexpr std::size_t most_named = 20;
  ++count;
  if (keys.size() < most_named) keys.push_back(key);
}

Archive::Archive(fs::path folder)
    : folder_{std::move(folder)}, lock_{::open((folder_ / mark_name).c_str(), O_RDONLY | O_CLOEXEC)} {
  const auto refusal = [&](std::string_view reason) {
    return Failure{Blame::request, errc::invalid_option, fmt::format("{} {}", folder_.string(), reason)};
  };
  if (!lock_ && errno == ENOENT) throw refusal("is no backup: it has neither the file backlot-backup nor a dump.rdb");
  if (!lock_) throw_errno(Blame::request, errc::unreadable_file, "opening " + (folder_ / mark_name).string());
  if (::flock(lock_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw refusal("is being written by a backup; let it end");
  const std::optional<Manifest> manifest = read_manifest(folder_);
  if (!manifest) throw refusal("is incomplete: its backup was interrupted. Run that again to finish it");
  manifest_ = *manifest;
  for (const std::optional<CheckedFile>& file : {std::optional{manifest_.records}, manifest_.index}) {
    if (file && !file->is_intact_in(folder_))
      throw refusal(fmt::format("is damaged: {} is missing, or does not match its checksum", file->name));
  }
  check_records(records());
}

Archive::Archive(fs::path folder, const fs::path& records, std::string identity)
    : folder_{std::move(folder)}, manifest_{.identity = std::move(identity), .records = {fs::absolute(records)}} {}

bool Archive::has_objects() const {
  return lock_ ? manifest_.index.has_value() : fs::is_directory(folder_ / "objects");
}

void Archive::for_each_object(const std::function<void(SavedObject)>& visit) const {
  if (!has_objects()) return;
  if (!lock_) {
    // Not as a FolderStore, which must be writable.
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder_ / "objects"}) {
      const std::string key = entry.path().lexically_relative(folder_ / "objects");
      if (entry.is_regular_file() && is_worth_saving(key)) visit({key, {"objects/" + key}});
    }
    return;
  }
  const fs::path path = folder_ / manifest_.index->name;
  std::ifstream index{path};
  for (std::string line; std::getline(index, line);) {
    const std::optional<SavedObject> object = SavedObject::parse(line);
    if (!object) {
      throw Failure{Blame::request, errc::object_corrupt,
                    path.string() + " names an object that this release does not write"};
    }
    visit(*object);
  }
  if (!index.eof()) throw_errno(Blame::dependency, errc::unreadable_file, "reading " + path.string());
}

bool Archive::is_intact(const SavedObject& object) const { return !lock_ || object.file.is_intact_in(folder_); }

Damage Archive::check_objects() const {
  Damage damage;
  Crew<std::optional<std::string>> crew{[&](const std::optional<std::string>& key) {
    if (key) damage.add(*key);
  }};
  for_each_object([&](const SavedObject& object) {
    crew.add([this, object] { return is_intact(object) ? std::nullopt : std::optional{object.key}; });
  });
  crew.finish();
  return damage;
}

}  // namespace backlot::backup
