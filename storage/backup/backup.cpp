#include "storage/backup/backup.hpp"

#include <fstream>
#include <regex>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "storage/backup/crew.hpp"
#include "storage/backup/hold.hpp"
#include "storage/backup/object_copies.hpp"
#include "storage/backup/records.hpp"
#include "storage/jobs/pairing.hpp"

namespace backlot::backup {
namespace {

namespace fs = std::filesystem;

Failure unfit_folder(const fs::path& folder, std::string_view reason) {
  return {Blame::request, errc::output_not_writable, fmt::format("{} {}", folder.string(), reason)};
}

/// Returns the lock.
Descriptor claim_folder(const fs::path& folder, const std::string& identity) {
  const fs::path mark = folder / mark_name;
  if (!fs::exists(mark)) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw unfit_folder(folder, "cannot be created: " + error.message());
    for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
      if (entry.path().filename() != "lost+found")
        throw unfit_folder(folder, "has files that `backlot backup` did not write; name a new or an empty folder");
    }
    fs::permissions(folder, fs::perms::owner_all, error);  // It may be another's, as a mounted volume is.
  }
  Descriptor lock{::open(mark.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (!lock) throw_errno(Blame::dependency, errc::output_not_writable, "opening " + mark.string());
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw unfit_folder(folder, "is in use by another backup or restore; let it end");
  std::string owner;
  std::ifstream{mark} >> owner;
  if (!owner.empty() && owner != identity)
    throw unfit_folder(folder, "is a backup of another deployment; name a new or an empty folder");
  if (!lock.write_all(identity.data(), identity.size()))
    throw_errno(Blame::dependency, errc::output_not_writable, "writing " + mark.string());
  return lock;
}

void sync_disk(const Descriptor& file, const fs::path& folder) {
  if (::syncfs(file.get()) != 0)
    throw_errno(Blame::dependency, errc::output_not_writable, "syncing " + folder.string());
}

/// Those of the backup before, and of runs that were interrupted.
void remove_other_lists(const fs::path& folder, const std::string& run) {
  static const std::regex list{R"((?:records|index)-([0-9a-f]{16})(?:\.partial)?)"};
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    const std::string name = entry.path().filename();
    if (std::smatch parts; std::regex_match(name, parts, list) && parts[1] != run) fs::remove(entry.path());
  }
}

void save_objects(ObjectStore& store, const ObjectCopies& copies, NewFile& index, BackupOutcome& outcome) {
  Crew<std::optional<ObjectCopies::Copy>> crew{[&](const std::optional<ObjectCopies::Copy>& copy) {
    if (!copy) return;
    index.add(copy->object.line());
    ++outcome.manifest.objects;
    outcome.manifest.object_bytes += copy->object.file.bytes;
    outcome.copied += copy->is_new ? 1 : 0;
  }};
  walk_own_objects(store, [&](const ListedObject& object) { crew.add([&, object] { return copies.save(object); }); });
  crew.finish();
}

}  // namespace

BackupOutcome back_up(const Deployment& source, const BackupSettings& settings) {
  const fs::path& folder = settings.folder;
  const RedisUrl& url = source.redis.url();
  refuse_half_restored(source.redis);
  if (!RecordKeys{url}.has_records()) {
    throw Failure{
        Blame::request, errc::invalid_option,
        fmt::format("the Redis at {} has none of backlot's records; check --redis and --data-dir", url.where())};
  }
  check_pairing(source.redis, &source.objects, source.store_name);

  BackupOutcome outcome{{.made_by = settings.made_by, .identity = identity_of(source.redis)}};
  Manifest& manifest = outcome.manifest;
  const Descriptor lock = claim_folder(folder, manifest.identity);
  if (const auto earlier = read_manifest(folder); earlier && earlier->index && settings.records_only)
    throw unfit_folder(folder, "has a backup with objects, which --records-only would replace; name another folder");
  const Hold hold{url};
  NewFile unfinished{folder, unfinished_name};
  unfinished.add("A backup is under way here, or was interrupted. Any manifest.json is of the one before it.\n");
  unfinished.commit();

  const std::string run = random_hex(16);
  RecordKeys redis{url};
  NewFile records{folder, "records-" + run};
  manifest.instant = save_records(redis, records);
  manifest.records = records.commit();

  const ObjectCopies copies{source.objects, folder, settings.prune ? run : ""};
  if (!settings.records_only) {
    NewFile index{folder, "index-" + run};
    save_objects(source.objects, copies, index, outcome);
    manifest.index = index.commit();
  }
  hold.confirm();
  check_pairing(source.redis, &source.objects, source.store_name);  // A share may have been unmounted meanwhile.

  sync_disk(lock, folder);
  write_manifest(folder, manifest);
  sync_disk(lock, folder);
  fs::remove(folder / unfinished_name);
  remove_other_lists(folder, run);
  if (settings.prune && manifest.index) outcome.pruned = copies.prune();
  return outcome;
}

}  // namespace backlot::backup
