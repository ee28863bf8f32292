#pragma once

#include <string>

#include "storage/objects/object_store.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot::backup {

/// What is backed up, or restored into.
struct Deployment {
  ScriptRunner& redis;
  ObjectStore& objects;
  std::string store_name;  ///< As Pairing takes it.
};

/// What the Redis shares with its store's `owner`. Empty if it has no store yet.
std::string identity_of(ScriptRunner& redis);

/// Whether a backup is under way, whose records may name an object that has since been deleted.
bool is_being_backed_up(ScriptRunner& redis);

/// This key exists from the start of a restore to its end. It has the identity that was given to a new store.
std::string restoring_key();

/// Throws a Failure if a restore into this Redis has begun and not ended.
void refuse_half_restored(ScriptRunner& redis);

}  // namespace backlot::backup
