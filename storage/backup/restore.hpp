#pragma once

#include "storage/backup/archive.hpp"
#include "storage/backup/deployment.hpp"

namespace backlot::backup {

struct RestoreOutcome {
  bool into_own_store = false;  ///< The one that the backup was made of.
  std::int64_t copied = 0;
  Damage damage;  ///< These were left out.
};

/// Restores into a Redis that has none of backlot's records, and a store that is new or the backup's own. It replaces
/// nothing but what an interrupted restore left. Throws a Failure that says what to change.
RestoreOutcome restore(const Archive& archive, const Deployment& target);

}  // namespace backlot::backup
