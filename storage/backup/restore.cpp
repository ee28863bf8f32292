#include "storage/backup/restore.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "storage/backup/crew.hpp"
#include "storage/backup/hold.hpp"
#include "storage/backup/records.hpp"

namespace backlot::backup {
namespace {

Failure occupied(const std::string& message) { return {Blame::request, errc::wrong_state, message}; }

/// The identity that the deployment will have. A copy with a store of its own gets a new one, so that it can never be
/// started on the original's store by mistake.
std::string require_free(const Archive& archive, const Deployment& target, RecordKeys& redis) {
  const std::string begun = redis.call({"GET", restoring_key()}).text;
  if (begun.empty() && redis.has_records()) {
    throw occupied(fmt::format(
        "the Redis at {} already has a deployment's records; restore into a new --data-dir, Redis or database number",
        target.redis.url().where()));
  }
  const std::optional<std::string> owner = target.objects.find(owner_key);
  if (owner && !owner->empty() && (owner == archive.manifest().identity || owner == begun)) return *owner;
  if (owner) {
    throw occupied(fmt::format(
        "{} has a file '{}' that is not this backup's, so it belongs to another; give --store a folder or a prefix of "
        "its own",
        target.store_name, owner_key));
  }
  if (!archive.has_objects()) {
    throw occupied(
        fmt::format("this backup has no objects, so --store must be the one that it was made of, and {} is not",
                    target.store_name));
  }
  return random_hex(16);
}

void remove_records(RecordKeys& redis) {
  std::string cursor = "0";
  do {
    std::vector<std::string> command = redis.scan(cursor);
    if (command.empty()) continue;
    command.insert(command.begin(), "UNLINK");
    redis.call_all({command});
  } while (cursor != "0");
}

std::unique_ptr<ObjectReader> open_if_there(ObjectStore& objects, const std::string& key) {
  try {
    return objects.open(key, 0);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return nullptr;
  }
}

std::string checksum_of(ObjectReader& reader) {
  Sha256 hash;
  std::vector<char> room(Spool::block_bytes);
  while (const std::size_t count = reader.read(room)) hash.add({room.data(), count});
  return hash.hex();
}

enum class Fate { copied, present, damaged };

Fate restore_object(const Archive& archive, const SavedObject& object, const Deployment& target, bool own_store) {
  const std::unique_ptr<ObjectReader> there = open_if_there(target.objects, object.key);
  if (there && own_store) return Fate::present;
  if (!archive.is_intact(object)) return Fate::damaged;
  const Content content = Content::of_file(archive.folder() / object.file.name);
  if (!there) {
    target.objects.put_content(object.key, content);
    return Fate::copied;
  }
  if (checksum_of(*there) == content.sha256()) return Fate::present;
  throw occupied(fmt::format("{} has another file named {}; move that away, and run the restore again",
                             target.store_name, object.key));
}

void restore_objects(const Archive& archive, const Deployment& target, RestoreOutcome& outcome) {
  using Result = std::pair<std::string, Fate>;
  Crew<Result> crew{[&](const Result& result) {
    if (result.second == Fate::copied) ++outcome.copied;
    if (result.second == Fate::damaged) outcome.damage.add(result.first);
  }};
  archive.for_each_object([&](const SavedObject& object) {
    crew.add([&, object, own_store = outcome.into_own_store] {
      return Result{object.key, restore_object(archive, object, target, own_store)};
    });
  });
  crew.finish();
}

}  // namespace

RestoreOutcome restore(const Archive& archive, const Deployment& target) {
  const RedisUrl& url = target.redis.url();
  RecordKeys first_look{url};
  require_free(archive, target, first_look);  // Before anything is written, even the hold.

  const Hold hold{url};
  const std::string identity = require_free(archive, target, first_look);
  RestoreOutcome outcome{.into_own_store = identity == archive.manifest().identity};
  first_look.call({"SET", restoring_key(), outcome.into_own_store ? "own store" : identity});
  if (!outcome.into_own_store) target.objects.put(owner_key, identity);
  restore_objects(archive, target, outcome);

  hold.confirm();
  RecordKeys redis{url};  // The other may have been closed for lying idle.
  const std::string server = redis.server_id();
  remove_records(redis);
  load_records(archive.records(), redis);
  target.redis.run("pairing", {{"change", {{"identity", identity}, {"store", target.store_name}}},
                               {"replace", !outcome.into_own_store}});
  hold.confirm();
  if (redis.server_id() != server)
    throw Failure{Blame::dependency, errc::redis_unavailable, "Redis failed over meanwhile; run the restore again"};
  redis.call({"DEL", restoring_key()});
  target.redis.require_replicas();
  return outcome;
}

}  // namespace backlot::backup
