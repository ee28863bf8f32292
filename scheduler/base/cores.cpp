#include "scheduler/base/cores.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include <sched.h>

#include "scheduler/base/cgroups.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

int allowed_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));  // More than the set holds.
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

}  // namespace

Cores Cores::here(const fs::path& root) {
  Cores cores{.allowed = allowed_cores()};
  for (const auto& [version, folder] : own_cgroups("cpu", root)) {
    const std::optional<double> quota = quota_in(folder, version);
    if (quota && (!cores.quota || quota < cores.quota)) cores.quota = quota;
  }
  return cores;
}

int Cores::usable() const { return quota && *quota < allowed ? static_cast<int>(std::ceil(*quota)) : allowed; }

}  // namespace backlot
