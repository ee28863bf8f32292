#pragma once

#include <memory>
#include <string>

#include "workers/contract/backend.hpp"
#include "workers/contract/diagnosis.hpp"

namespace backlot {

struct BackendKind {
  MachineInfo (*machine_info)(const EngineOptions&);
  std::unique_ptr<GenerationBackend> (*load)(const EngineOptions&, const Placement&);
  int (*bench)(int argc, char** argv, const Parameters& of_profile) = nullptr;
  RankSetup (*describe)(const EngineOptions&, const Placement&) = [](auto&, auto&) { return RankSetup{}; };
  Diagnosis (*diagnose)(const EngineOptions&) = [](auto&) { return Diagnosis{}; };
  int (*stages)(const Placement&) = nullptr;
};

/// The one place where a backend is chosen. Throws a Failure for one that this build does not have.
BackendKind backend_for(const EngineOptions& options);

/// Tries kernels for the rank that started this process, and ends it. It returns only in a build without the engine.
void try_kernels(int gpu, bool own_kernels);

}  // namespace backlot
