#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/geometry.hpp"
#include "scheduler/job/model.hpp"

namespace backlot {

/// A way of running a model: its names, its weights and its defaults. Jobs and groups meet by profile name.
struct ModelProfile {
  std::string name;
  std::vector<std::string> aliases;  ///< Other values of `model` that mean this profile. The first is the default.
  Size size{1344, 768};
  int frames = 124;
  int steps = 50;
  bool distilled = false;  ///< It was trained for exactly `steps` runs.
  int group_size = 4;
  /// The release's shifts, reported for a job until a worker has said what its checkpoint uses.
  double flow_shift = 12;
  double audio_flow_shift = 3;
  std::string checkpoint;  ///< A folder or a hub id. Empty: the worker's --model.
  std::string revision;
  Recipe recipe;
  int short_edge = default_short_edge;  ///< Of a clip that is asked for by its shape alone.
  bool demo = false;                    ///< It is known to run the demo model.

  bool answers_to(std::string_view model) const;

  /// Takes a checkpoint's own defaults in place of H3's. Any that an operator chose stay.
  void prefer(const ClipDefaults& defaults) {
    const ModelProfile usual;
    if (size == usual.size) size = defaults.size;
    if (steps == usual.steps && !distilled) steps = defaults.steps;
    short_edge = std::min(defaults.size.width, defaults.size.height);
  }

  /// With the steps and shifts of a model that a worker has loaded for it.
  ModelProfile refined_by(const Capabilities& loaded) const;
};

const std::vector<ModelProfile>& builtin_profiles();

/// The profiles of those names, in that order. One that the operator `defined` hides a built-in one. The first is the
/// default, and gains the names that clients use for H3 in general, except any that another has taken.
///
/// Throws a Failure for a name that is unknown, or that two of them would answer to.
std::vector<ModelProfile> choose_profiles(const std::vector<std::string>& names,
                                          const std::vector<ModelProfile>& defined = {});

}  // namespace backlot
