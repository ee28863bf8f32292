#include "ops/backlot/cli/backup_commands.hpp"

#include <fmt/chrono.h>

#include "actors/runtime/log.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "ops/backlot/service/host.hpp"
#include "ops/backlot/service/stores.hpp"
#include "storage/backup/backup.hpp"
#include "storage/backup/records.hpp"
#include "storage/backup/restore.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

/// The Redis that the options name. A private one that is not running is started for as long as this lives.
class SourceRedis {
public:
  explicit SourceRedis(const ServiceOptions& places) {
    if (!places.redis.empty()) {
      url_ = RedisUrl::parse(places.redis);
      return;
    }
    const fs::path folder = fs::absolute(places.data_dir) / "redis";
    if (!fs::is_directory(folder)) {
      throw Failure{Blame::request, errc::data_folder,
                    fmt::format("{} has no Redis; pass the server's --data-dir or --redis", places.data_dir)};
    }
    url_ = running_.emplace(folder).answers() ? running_->url() : started_.emplace(folder, true).url();
  }

  const RedisUrl& url() const { return url_; }

private:
  std::optional<RedisSocket> running_;
  std::optional<PrivateRedis> started_;
  RedisUrl url_;
};

/// Opening a folder would create it.
std::unique_ptr<ObjectStore> open_existing_store(const ServiceOptions& places) {
  const std::string url = places.store_url();
  const std::string path = url.starts_with("file://") ? url.substr(std::string_view{"file://"}.size()) : url;
  if (path.find("://") == std::string::npos && !fs::is_directory(path)) {
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("there is no folder {}; pass the server's --store or --data-dir", path)};
  }
  return open_object_store(url);
}

/// The one database of a dump that has backlot's records. If there are several, `wanted` chooses.
RedisUrl database_with_records(RedisUrl url, int wanted, const fs::path& dump) {
  constexpr int databases = 16;
  std::vector<int> found;
  for (url.database = 0; url.database < databases; ++url.database) {
    if (backup::RecordKeys{url}.has_records()) found.push_back(url.database);
  }
  url.database = found.size() == 1 ? found.front() : wanted;
  if (std::ranges::count(found, url.database) > 0) return url;
  throw Failure{Blame::request, errc::invalid_option,
                found.empty()
                    ? dump.string() + " has none of backlot's records"
                    : dump.string() + " has several deployments; end --redis with the number of one's database"};
}

/// Only a Redis reads a dump, so one is started on it in `scratch`, and its records are saved there.
backup::Archive open_dump(const ServiceOptions& places, const fs::path& folder, const fs::path& scratch) {
  const fs::path dump = fs::absolute(folder) / "dump.rdb";
  create_private_folder(scratch / "redis");
  fs::create_symlink(dump, scratch / "redis/dump.rdb");
  std::optional<PrivateRedis> server;
  try {
    server.emplace(scratch / "redis", true);
  } catch (const Failure& failure) {
    if (failure.error().code == errc::disk_full) throw;
    throw Failure{Blame::request, errc::invalid_option,
                  dump.string() +
                      " cannot be read. It must have backlot's records, and needs a redis-server on the "
                      "PATH that is no older than the one that wrote it"};
  }
  const int wanted = places.redis.empty() ? 0 : RedisUrl::parse(places.redis).database;
  ScriptRunner scripts{database_with_records(server->url(), wanted, dump), {}};
  backup::RecordKeys redis{scripts.url()};
  backup::NewFile records{scratch, "records"};
  backup::save_records(redis, records);
  return {folder, scratch / records.commit().name, backup::identity_of(scripts)};
}

std::string described(const backup::Manifest& manifest) {
  const std::string records = fmt::format("the records of {:%F %T} UTC", fmt::gmtime(manifest.instant / 1000));
  if (!manifest.index) return records + " and no objects";
  return fmt::format("{} and {} object(s) of {:.1f} MiB", records, manifest.objects,
                     static_cast<double>(manifest.object_bytes) / (1 << 20));
}

int report(const backup::Damage& damage, std::string_view consequence) {
  if (damage.count == 0) return 0;
  fmt::print(stderr, "backlot: {} object(s) of the backup are missing or damaged{}:\n", damage.count, consequence);
  for (const std::string& key : damage.keys) fmt::print(stderr, "  {}\n", key);
  if (damage.count > std::ssize(damage.keys)) fmt::print(stderr, "  and more\n");
  return 1;
}

}  // namespace

int run_backup(const ServiceOptions& places, const BackupOptions& options) {
  logging::start("error");
  const SourceRedis redis{places};
  ScriptRunner scripts{redis.url(), {.timeout = std::chrono::seconds{30}}};
  const std::unique_ptr<ObjectStore> objects = open_existing_store(places);
  const backup::BackupOutcome outcome = backup::back_up(
      {scripts, *objects, store_name(places)}, {options.folder, places.version, options.records_only, options.prune});
  fmt::print("{} has {}. Copied {}{}.\n", options.folder, described(outcome.manifest), outcome.copied,
             options.prune ? fmt::format(", and pruned {}", outcome.pruned) : "");
  return 0;
}

int run_restore(const ServiceOptions& places, const BackupOptions& options) {
  logging::start("error");
  const fs::path folder = options.folder;
  std::optional<ScratchFolder> scratch;
  if (!fs::exists(folder / backup::mark_name) && fs::exists(folder / "dump.rdb"))
    scratch.emplace(fs::temp_directory_path() / fmt::format("backlot-{}", ::getuid()));
  const backup::Archive archive = scratch ? open_dump(places, folder, scratch->path()) : backup::Archive{folder};
  fmt::print("{} has {}.\n", options.folder, scratch ? "a dump, and no checksums" : described(archive.manifest()));
  if (fs::exists(folder / backup::unfinished_name)) fmt::print("A later backup there was interrupted.\n");
  if (options.check) {
    const int status = report(archive.check_objects(), "");
    if (status == 0) fmt::print("No damage was found, and nothing was restored.\n");
    return status;
  }

  ServiceOptions target = places;
  target.workers = false;
  target.throwaway = true;
  target.allow_lossy_redis = true;  // That is for serve to judge.
  Stores stores{target};
  const backup::RestoreOutcome outcome =
      backup::restore(archive, {stores.jobs.scripts(), *stores.objects, store_name(target)});
  fmt::print("Restored the records into {}, and {} object(s) into {}{}.\n",
             stores.private_redis ? target.data_dir : "the Redis at " + stores.jobs.url().where(), outcome.copied,
             target.store_url(), outcome.into_own_store ? ", which is the backup's own store" : "");
  return report(outcome.damage, ", and were left out");
}

}  // namespace backlot
