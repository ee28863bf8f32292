#pragma once

#include <optional>
#include <string>

#include "storage/objects/object_store.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

/// Whether a deployment may remove objects from its store.
enum class Custody {
  unsettled,  ///< It has only just started, or the store is away.
  held,
  copy,  ///< Another deployment uses the store with a copy of the same Redis, and may be the original.
  lost,  ///< The store has been given to another Redis.
};

/// Ties an object store to one Redis: both keep the same random identity, the store in its object `owner`.
///
/// A restored copy of a Redis has the identity too. So a server that starts calls the roll, through the object
/// `roll-call`. A running server answers any call that its own Redis does not know of, and a caller that is answered is
/// the copy. If the one who answers may itself have been restored while the caller was down, both count as copies.
///
/// It blocks, and fails as its two stores do. Use it from one thread at a time.
class Pairing {
public:
  /// `store` says which store this is, for the operator of a process that is given another.
  Pairing(ScriptRunner& redis, ObjectStore& objects, std::string store)
      : redis_{redis}, objects_{objects}, store_{std::move(store)} {}

  /// Pairs the two if both are new. Throws "store_mismatch" if either belongs with another.
  void establish();

  /// Gives the store to this Redis, whatever either belonged with. Any other deployment loses custody.
  void adopt();

  /// To be called at even intervals, the same on every server. It begins with establish(), if that is still to do.
  Custody watch();

private:
  Custody follow_roll_call(std::int64_t changes);
  Custody give_up_custody();

  ScriptRunner& redis_;
  ObjectStore& objects_;
  std::string store_;
  std::string identity_;  ///< Once it is established.
  bool copy_ = false;
  /// The last that Redis knew. It stays this deployment's if Redis is emptied.
  std::string own_call_;
  std::int64_t changes_at_own_call_ = 0;
  int watches_unanswered_ = -1;  ///< Since this server called the roll. -1: it has not.
};

/// Throws as Pairing::establish() would, and changes nothing. Null stands for a store that does not exist yet. True if
/// the Redis is known to be a copy.
bool check_pairing(ScriptRunner& redis, ObjectStore* objects, const std::string& store);

}  // namespace backlot
