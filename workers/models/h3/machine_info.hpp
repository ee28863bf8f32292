#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "workers/contract/options.hpp"
#include "workers/engine/machine.hpp"
#include "workers/engine/trials/trials.hpp"
#include "workers/models/h3/checkpoint.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::tensor {
struct Adapter;
}

namespace backlot::h3 {

using tensor::Precision;
using tensor::Precisions;

/// The options, checked against this machine and with every "auto" decided.
struct Plan {
  Checkpoint checkpoint;
  ModelConfig config;
  Precisions precisions;
  bool synthetic = false;                          ///< The weights are drawn, not read.
  std::shared_ptr<const tensor::Adapter> adapter;  ///< Null if there is nothing to merge.
  std::shared_ptr<const tensor::Adapter> beneath;  ///< FastH3's, if `adapter` is another that goes on top of it.
  bool sparse = false;                             ///< The checkpoint, an adapter or the random weights have gates.
  bool distilled = false;                          ///< The weights were made for a few steps.
  int usual_steps = 0;                             ///< What a request that gives none is likely to get.
  MachineInfo machine;
  tensor::Lineup lineup;

  static Plan of(const EngineOptions& options);

  /// In the order in which they apply.
  std::vector<std::shared_ptr<const tensor::Adapter>> adapters() const;

  tensor::KernelTrials trials(std::optional<int> gpu, int ranks) const;

  bool is_demo() const { return machine.defaults.has_value(); }
  /// They are synthetic, or those of a checkpoint for tests.
  bool has_random_weights() const;
};

}  // namespace backlot::h3
