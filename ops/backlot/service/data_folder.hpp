#pragma once

#include <filesystem>

#include "scheduler/base/descriptor.hpp"

namespace backlot {

/// Locks a file, which it creates, or a folder. Nothing if another holds it. The lock lasts until the descriptor and
/// all copies of it are closed, so a process cannot die without letting go.
Descriptor try_lock(const std::filesystem::path& path);

/// Creates the folder, for its owner alone, or says why it cannot.
void create_private_folder(const std::filesystem::path& folder);

/// A folder of this process's own under `parent`. Making one removes those that dead processes left there, which
/// it knows by their name and a mark inside, and nothing else.
class ScratchFolder {
public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace backlot
