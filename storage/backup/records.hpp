#pragma once

#include <filesystem>

#include "scheduler/job/job.hpp"
#include "storage/backup/new_file.hpp"
#include "storage/backup/record_keys.hpp"

/// A Redis's records as a file: the commands that write them, in Redis's protocol. Unlike a dump, any version of Redis
/// or Valkey reads it. These block, and their memory does not grow with the records.
namespace backlot::backup {

/// Returns the instant whose records the file has. Others may go on writing. The caller must have the Hold.
Instant save_records(RecordKeys& redis, NewFile& file);

/// Throws a Failure if the file has a command that could touch anything but backlot's records.
void check_records(const std::filesystem::path& file);

void load_records(const std::filesystem::path& file, RecordKeys& redis);

}  // namespace backlot::backup
