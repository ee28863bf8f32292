#include "scheduler/base/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include <unistd.h>

namespace backlot {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& with_commas, const std::string& controller) {
  return ("," + with_commas + ",").find("," + controller + ",") != std::string::npos;
}

/// From lines such as "4:cpu,cpuacct:/docker/1f" in v1, and "0::/docker/1f" in v2.
std::optional<fs::path> own_cgroup(const fs::path& root, CgroupVersion version, const std::string& controller) {
  std::ifstream file{root / "proc/self/cgroup"};
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (version == CgroupVersion::v1 ? lists(controllers, controller) : id == "0") return path;
  }
  return std::nullopt;
}

/// mountinfo writes a space or a backslash as a backslash and three octal digits.
std::string without_octal_escapes(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos && at + 4 <= text.size(); ++at) {
    text.replace(at, 4, 1, static_cast<char>(std::strtol(text.substr(at + 1, 3).c_str(), nullptr, 8)));
  }
  return text;
}

struct CgroupMount {
  CgroupVersion version;
  fs::path top;  ///< The cgroup that it begins with. In a container, that is often the container's own.
  fs::path folder;
};

/// From lines such as "37 36 0:33 /docker/1f /sys/fs/cgroup/cpu rw master:5 - cgroup cgroup rw,cpu".
std::vector<CgroupMount> mounts_of(const std::string& controller, const fs::path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream file{root / "proc/self/mountinfo"};
  for (std::string line; std::getline(file, line);) {
    std::istringstream words{line};
    std::string skipped, top, folder, type, options;
    words >> skipped >> skipped >> skipped >> top >> folder;
    while (words && skipped != "-") words >> skipped;
    words >> type >> skipped >> options;
    if (type != "cgroup2" && !(type == "cgroup" && lists(options, controller))) continue;
    mounts.push_back({type == "cgroup" ? CgroupVersion::v1 : CgroupVersion::v2, without_octal_escapes(top),
                      root / fs::path{without_octal_escapes(folder)}.relative_path()});
  }
  return mounts;
}

/// The mount's folders from its top down to this process's cgroup. None if that lies elsewhere.
std::vector<fs::path> folders_down_to(const fs::path& cgroup, const CgroupMount& mount) {
  const fs::path below = cgroup.lexically_relative(mount.top);
  if (below.empty() || *below.begin() == "..") return {};
  std::vector folders{mount.folder};
  for (const fs::path& name : below) folders.push_back(folders.back() / name);
  return folders;
}

}  // namespace

std::vector<Cgroup> own_cgroups(const std::string& controller, const fs::path& root) {
  std::vector<Cgroup> cgroups;
  for (const CgroupMount& mount : mounts_of(controller, root)) {
    const std::optional<fs::path> own = own_cgroup(root, mount.version, controller);
    if (!own) continue;
    for (const fs::path& folder : folders_down_to(*own, mount)) cgroups.push_back({mount.version, folder});
  }
  return cgroups;
}

std::uint64_t usable_memory(const fs::path& root) {
  std::uint64_t bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  for (const auto& [version, folder] : own_cgroups("memory", root)) {
    // Where there is no limit, v2 has the word "max" and v1 a huge number.
    std::ifstream file{folder / (version == CgroupVersion::v2 ? "memory.max" : "memory.limit_in_bytes")};
    if (std::uint64_t limit = 0; file >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace backlot
