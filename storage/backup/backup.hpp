#pragma once

#include <filesystem>

#include "storage/backup/deployment.hpp"
#include "storage/backup/manifest.hpp"

namespace backlot::backup {

struct BackupSettings {
  std::filesystem::path folder;
  std::string made_by;
  bool records_only = false;
  bool prune = false;  ///< Remove the copies of objects that the store no longer has.
};

struct BackupOutcome {
  Manifest manifest;
  std::int64_t copied = 0;
  std::int64_t pruned = 0;
};

/// Backs up a deployment that may be running, into a folder that is new, empty, or an earlier backup of it. That stays
/// whole until this one is. Throws a Failure that says what to change.
BackupOutcome back_up(const Deployment& source, const BackupSettings& settings);

}  // namespace backlot::backup
