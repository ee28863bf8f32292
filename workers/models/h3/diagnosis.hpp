#pragma once

#include "workers/contract/diagnosis.hpp"

/// What MiniMax-H3 tells operators of itself. This header needs no libtorch.
namespace backlot::h3 {

/// For a rank that has loaded with these options.
RankSetup describe(const EngineOptions& options, const Placement& placement);

/// Goes through a load without reading any weight: each tensor is looked up, and its type, shape and extent checked.
/// It creates no CUDA context, so it may run beside a worker.
Diagnosis diagnose(const EngineOptions& options);

}  // namespace backlot::h3
