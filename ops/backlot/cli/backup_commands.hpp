#pragma once

#include <string>

#include "ops/backlot/service/options.hpp"

namespace backlot {

struct BackupOptions {
  std::string folder;
  bool records_only = false;
  bool prune = false;
  bool check = false;
};

/// These return the exit status. `places` names the deployment, and has its data folder filled in.
int run_backup(const ServiceOptions& places, const BackupOptions& options);
int run_restore(const ServiceOptions& places, const BackupOptions& options);

}  // namespace backlot
