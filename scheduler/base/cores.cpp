#include "scheduler/base/cores.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <sched.h>

namespace backlot {
namespace {

namespace fs = std::filesystem;

enum class CgroupVersion { v1, v2 };

int allowed_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));  // More than the set holds.
}

bool lists_cpu(const std::string& with_commas) { return ("," + with_commas + ",").find(",cpu,") != std::string::npos; }

/// From lines such as "4:cpu,cpuacct:/docker/1f" in v1, and "0::/docker/1f" in v2.
std::optional<fs::path> own_cgroup(const fs::path& root, CgroupVersion version) {
  std::ifstream file{root / "proc/self/cgroup"};
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (version == CgroupVersion::v1 ? lists_cpu(controllers) : id == "0") return path;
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
std::vector<CgroupMount> cpu_mounts(const fs::path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream file{root / "proc/self/mountinfo"};
  for (std::string line; std::getline(file, line);) {
    std::istringstream words{line};
    std::string skipped, top, folder, type, options;
    words >> skipped >> skipped >> skipped >> top >> folder;
    while (words && skipped != "-") words >> skipped;
    words >> type >> skipped >> options;
    if (type != "cgroup2" && !(type == "cgroup" && lists_cpu(options))) continue;
    mounts.push_back({type == "cgroup" ? CgroupVersion::v1 : CgroupVersion::v2, without_octal_escapes(top),
                      root / fs::path{without_octal_escapes(folder)}.relative_path()});
  }
  return mounts;
}

/// Where there is none, v2 has the word "max" and v1 has -1.
std::optional<double> quota_in(const fs::path& folder, CgroupVersion version) {
  double time = 0;
  double period = 0;
  if (version == CgroupVersion::v2) {
    std::ifstream{folder / "cpu.max"} >> time >> period;
  } else {
    std::ifstream{folder / "cpu.cfs_quota_us"} >> time;
    std::ifstream{folder / "cpu.cfs_period_us"} >> period;
  }
  return time > 0 && period > 0 ? std::optional{time / period} : std::nullopt;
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

Cores Cores::here(const fs::path& root) {
  Cores cores{.allowed = allowed_cores()};
  for (const CgroupMount& mount : cpu_mounts(root)) {
    const std::optional<fs::path> cgroup = own_cgroup(root, mount.version);
    if (!cgroup) continue;
    for (const fs::path& folder : folders_down_to(*cgroup, mount)) {
      const std::optional<double> quota = quota_in(folder, mount.version);
      if (quota && (!cores.quota || quota < cores.quota)) cores.quota = quota;
    }
  }
  return cores;
}

int Cores::usable() const { return quota && *quota < allowed ? static_cast<int>(std::ceil(*quota)) : allowed; }

}  // namespace backlot
