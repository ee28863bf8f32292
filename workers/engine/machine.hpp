#pragma once

#include <optional>

#include "workers/contract/options.hpp"
#include "workers/engine/precision.hpp"

/// What the options come to on this machine. Nothing here creates a CUDA context, and errors are the group's Failures.
namespace backlot::tensor {

/// Gives `machine` its GPUs, narrows its group sizes to those that this build can run, and decides every "auto".
Precisions fit_to_machine(const ModelFamily& family, const EngineOptions& options, MachineInfo& machine);

bool has_hopper_kernels(bool on_gpu);

/// The rank's GPU, or nothing for the CPU. Throws unless the model and the machine allow the placement.
std::optional<int> gpu_for(const MachineInfo& machine, const Placement& placement, bool share_gpu);

}  // namespace backlot::tensor
