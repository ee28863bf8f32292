#pragma once

#include <string>
#include <vector>

#include "ops/backlot/batch/batch.hpp"
#include "ops/backlot/cli/backup_commands.hpp"
#include "ops/backlot/client/admin.hpp"
#include "ops/backlot/client/generate.hpp"
#include "ops/backlot/client/qualify.hpp"
#include "ops/backlot/doctor/doctor.hpp"
#include "ops/backlot/service/options.hpp"
#include "ops/backlot/videos/videos.hpp"

namespace backlot {

struct RenderOptions {
  std::string file;
  std::string output;
  std::string profile;
  bool dry_run = false;
};

struct Invocation {
  std::string command;  ///< Empty if there is nothing to run: help was shown, or a mistake.
  int exit_status = 0;
  ServiceOptions service;
  bool no_workers = false;
  client::Endpoint endpoint;
  client::GenerateOptions generate;
  RenderOptions render;
  client::BatchOptions batch;
  client::VideosOptions videos;
  client::QualifyOptions qualify;
  client::AdminOptions admin;
  doctor::Options doctor;
  BackupOptions backup;
  std::vector<std::string> bench;
};

/// Each flag can also be BACKLOT_<FLAG> in the environment or a key in --config FILE. The command line wins over the
/// environment, and the environment over the file.
Invocation read_flags(std::vector<std::string> words);

}  // namespace backlot
