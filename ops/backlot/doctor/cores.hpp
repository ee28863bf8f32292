#pragma once

#include "ops/backlot/doctor/finding.hpp"
#include "scheduler/base/cores.hpp"
#include "workers/contract/diagnosis.hpp"
#include "workers/group/plan.hpp"

namespace backlot::doctor {

/// Whether the host can encode frames as fast as its GPUs decode them. There is no plan if they form no groups.
Finding examine_cores(const Cores& cores, const Diagnosis& machine, std::optional<GroupPlan> plan, bool share_gpu);

}  // namespace backlot::doctor
