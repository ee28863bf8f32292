#pragma once

#include <memory>

#include "workers/contract/backend.hpp"

/// MiniMax-H3 behind the backend contract. This header needs no libtorch. Errors are Failures.
namespace backlot::h3 {

/// Finds the model and reads its configs, and lists the GPUs. It loads no weight and creates no CUDA context.
/// Throws if the options could not work: no such model, or no GPU for the device "cuda".
MachineInfo machine_info(const EngineOptions& options);

/// Loads this rank's share of the model and warms it up, together with the other ranks. Use the backend from the
/// thread that loaded it. If this throws, nothing of the model is left.
std::unique_ptr<GenerationBackend> load(const EngineOptions& options, const Placement& placement);

/// `backlot bench engine`: argv[0] is the command's name. Returns the exit status.
int bench_main(int argc, char** argv, const Parameters& of_profile);

/// `backlot-rank stages`: answers each line of JSON on the standard input with one on the standard output.
int stages_main(const Placement& placement);

}  // namespace backlot::h3
