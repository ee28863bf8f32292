#pragma once

#include <memory>

#include "workers/engine/machine.hpp"
#include "workers/engine/merge.hpp"
#include "workers/engine/trials/trials.hpp"
#include "workers/models/ltx2/checkpoint.hpp"

namespace backlot::ltx2 {

/// The options, checked against this machine and with every "auto" decided.
struct Plan {
  Checkpoint checkpoint;
  ModelConfig config;
  tensor::Precisions precisions;
  bool synthetic = false;                          ///< The weights are drawn, not read.
  std::shared_ptr<const tensor::Adapter> adapter;  ///< Null if there is nothing to merge.
  Parameters defaults;                             ///< What a request gets for those that it leaves out.
  MachineInfo machine;
  tensor::Lineup lineup;

  static Plan of(const EngineOptions& options);

  /// At the shapes of the last stage of five seconds at 1920x1088.
  tensor::KernelTrials trials(std::optional<int> gpu, int ranks) const;

  /// They are synthetic, or those of a checkpoint for tests.
  bool has_random_weights() const;
};

/// What an adapter does to the transformer. `alpha` is the operator's. Adds to `warnings` what had to be assumed.
tensor::Adapter read_adapter(const std::filesystem::path& path, double strength, std::optional<double> alpha,
                             const DitConfig& config, std::vector<std::string>& warnings);

/// The weights of each part, under the diffusers layout's names.
struct Sources {
  using Source = std::unique_ptr<tensor::WeightSource>;

  Source text;
  Source connectors;
  Source dit;
  Source video;
  Source upsampler;  ///< Null if the checkpoint has none.
  Source audio;
  Source vocoder;

  static Sources stored(const Checkpoint& checkpoint);
  /// Stored or random, with the plan's adapter.
  static Sources of(const Plan& plan, at::Device device);

  /// In the order above.
  std::array<Source*, 7> all() { return {&text, &connectors, &dit, &video, &upsampler, &audio, &vocoder}; }
  /// Of all that has been read.
  std::string fingerprint() const;
};

}  // namespace backlot::ltx2
