#pragma once

#include <memory>

#include "workers/contract/backend.hpp"
#include "workers/contract/diagnosis.hpp"

/// LTX-2 behind the backend contract. This header needs no libtorch. workers/rank/backends.hpp says what each does.
namespace backlot::ltx2 {

MachineInfo machine_info(const EngineOptions& options);
std::unique_ptr<GenerationBackend> load(const EngineOptions& options, const Placement& placement);
int bench_main(int argc, char** argv, const Parameters& of_profile);
RankSetup describe(const EngineOptions& options, const Placement& placement);
Diagnosis diagnose(const EngineOptions& options);

}  // namespace backlot::ltx2
