#pragma once

#include <map>

#include "workers/engine/mesh.hpp"
#include "workers/engine/trials/lineup.hpp"
#include "workers/engine/trials/trial_cache.hpp"

namespace backlot::tensor {

/// For operators: "kernel_attention" and so on, each with its summary(). "kernel_warning" has a line for each candidate
/// that was faulty or untried, which ends with a remedy after a semicolon.
using KernelFacts = std::map<std::string, std::string>;

/// How one rank comes by its kernels.
struct KernelTrials {
  /// With backlot-rank as the child, and the usual cache. On a CPU there are no contests.
  static KernelTrials on(std::optional<int> gpu, const Lineup& lineup, std::vector<Contest> contests);

  /// Puts the kernels in use on which the ranks agree. Call it before this process opens its GPU or fills its memory.
  /// It throws only if even cuBLAS is wrong, or the GPU has no FP8.
  KernelFacts choose(const Mesh& mesh) const;

  /// Holds the contests that are not cached. Every rank of the mesh calls it, and gets the same: a candidate must be
  /// right on all of them, and its time is that of the slowest.
  std::vector<Standings> agree(const Mesh& mesh) const;

  KernelFacts facts_of(const std::vector<Standings>& all) const;

  Lineup lineup;
  std::vector<Contest> contests;
  TrialCache cache;
  Referee referee;
};

/// What choose() would say on these ranks. Empty unless all their contests are cached.
KernelFacts recalled(const std::vector<KernelTrials>& of_ranks);

}  // namespace backlot::tensor
