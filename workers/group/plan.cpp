#include "workers/group/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "scheduler/base/error.hpp"

namespace backlot {

GroupPlan plan_groups(const MachineInfo& machine, const GroupWishes& wishes) {
  const int gpus = static_cast<int>(machine.gpus.size());
  const bool gpu_each = gpus > 0 && !wishes.share_gpu;

  int size = 1;
  if (wishes.size) {
    size = *wishes.size;
  } else if (gpu_each) {
    const int largest = std::min(wishes.profile_size, gpus / wishes.groups.value_or(1));
    for (const int allowed : machine.group_sizes) {
      if (allowed <= largest) size = allowed;
    }
  }
  if (std::ranges::find(machine.group_sizes, size) == machine.group_sizes.end()) {
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("this model cannot be split over {} ranks; --group-size can be {}", size,
                              fmt::join(machine.group_sizes, ", "))};
  }

  const int groups = wishes.groups.value_or(gpu_each ? std::max(1, gpus / size) : 1);
  if (gpu_each && groups * size > gpus) {
    throw Failure{
        Blame::request, errc::invalid_option,
        fmt::format("{} group(s) of {} need {} GPUs, but {} can be seen; lower --groups or --group-size, or check "
                    "CUDA_VISIBLE_DEVICES",
                    groups, size, groups * size, gpus)};
  }
  return {groups, size};
}

}  // namespace backlot
