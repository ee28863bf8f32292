#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace backlot {

enum class CgroupVersion { v1, v2 };

struct Cgroup {
  CgroupVersion version;
  std::filesystem::path folder;
};

/// This process's cgroups for a controller such as "cpu", and all above them that it can see.
/// `root` is where proc/ and the cgroups' mounts are looked for.
std::vector<Cgroup> own_cgroups(const std::string& controller, const std::filesystem::path& root = "/");

/// In bytes: the machine's, or the tightest limit of those cgroups if that is less.
std::uint64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace backlot
