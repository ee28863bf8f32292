#pragma once

#include <optional>

#include "workers/contract/options.hpp"

namespace backlot {

struct GroupPlan {
  int groups = 1;
  int size = 1;

  bool operator==(const GroupPlan&) const = default;
};

struct GroupWishes {
  std::optional<int> groups;
  std::optional<int> size;
  int profile_size = 1;
  bool share_gpu = false;
};

/// Divides a machine into groups. Left to itself it takes the profile's size, or the largest below it that the GPUs
/// and the model allow, and as many groups as there are GPUs for; a CPU gets one group of one. Throws a Failure that
/// says what would work.
GroupPlan plan_groups(const MachineInfo& machine, const GroupWishes& wishes);

}  // namespace backlot
