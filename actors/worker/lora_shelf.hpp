#pragma once

#include <filesystem>

#include "scheduler/job/lora.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot {

/// The LoRAs that a worker has at hand for its ranks. All its groups share them, so any thread may call this.
struct LoraShelf {
  /// Beyond this, those that were used longest ago are removed.
  static constexpr std::uintmax_t budget_bytes = std::uintmax_t{16} << 30;

  std::filesystem::path folder;
  std::filesystem::path library;  ///< This host's --lora-dir, if any. A file that it has need not be downloaded.

  /// Puts its files at path_of(), unless they are there. Blocks, and throws Failures.
  void fetch(const Lora& lora, ObjectStore& objects) const;
};

}  // namespace backlot
