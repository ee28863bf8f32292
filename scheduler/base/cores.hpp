#pragma once

#include <filesystem>
#include <optional>

namespace backlot {

/// The processor time that this process can have. A container's quota hides no core from it, so a library that counts
/// them starts threads for the whole host, and the kernel then pauses all that is in the container.
struct Cores {
  int allowed = 1;              ///< By its affinity.
  std::optional<double> quota;  ///< In cores: the tightest of its cgroup's and those above it, in v2 or v1.

  /// `root` is where proc/ and the cgroups' mounts are looked for. What cannot be read sets no quota.
  static Cores here(const std::filesystem::path& root = "/");

  /// How many threads can be kept busy. A part of a core counts as one.
  int usable() const;
  bool is_rationed() const { return usable() < allowed; }
};

}  // namespace backlot
