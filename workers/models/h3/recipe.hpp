#pragma once

#include "workers/models/h3/machine_info.hpp"

namespace backlot::h3 {

/// How a checkpoint is to be run. Whatever is absent here, the checkpoint and the adapter decide.
struct Recipe {
  /// A file, or `owner/name/path[@revision]` in the Hugging Face cache. It is merged at load.
  std::string adapter;
  double adapter_strength = 1;
  std::optional<double> adapter_alpha;  ///< For a file that does not state its own, or states it wrongly.

  /// FastH3 is meant. With no adapter named, a checkpoint that is not already merged gets the released one, and
  /// synthetic weights get gates.
  bool fast = false;
  /// With `fast`, its 8-step release. That is a whole checkpoint, and no adapter.
  bool eight_step = false;

  /// Each run's noise level before the shift, falling from at most 1 and without the final 0. Empty: evenly spaced.
  std::vector<double> ladder;
  std::optional<double> flow_shift;
  std::optional<double> audio_flow_shift;
  std::optional<double> sparsity;  ///< The share of video tiles that a tile does not attend to.

  static Recipe of(const Parameters& parameters);
};

/// Completes a plan that has its checkpoint and its config: chooses and checks the adapters, and settles the ladder,
/// shifts and sparsity. The recipe's override an adapter's, and those the checkpoint's. It reads headers, but no
/// weights.
void follow_recipe(const Recipe& recipe, Plan& plan);

}  // namespace backlot::h3
