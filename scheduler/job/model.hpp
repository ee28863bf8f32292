#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "scheduler/job/geometry.hpp"

namespace backlot {

/// How a checkpoint is to be run. Whatever is absent here, the checkpoint and the adapter decide.
struct Recipe {
  /// A file, or `owner/name/path` in the Hugging Face cache. It is merged at load.
  std::string adapter;
  double adapter_strength = 1;
  std::optional<double> adapter_alpha;  ///< For a file that does not state its own, or states it wrongly.
  /// FastH3 is meant. With no adapter named, a checkpoint that is not already merged gets the released one, and
  /// synthetic weights get gates.
  bool fast = false;
  /// Each run's noise level before the shift, falling from at most 1 and without the final 0. Empty: evenly spaced.
  std::vector<double> ladder;
  std::optional<double> flow_shift;
  std::optional<double> audio_flow_shift;
  std::optional<double> sparsity;  ///< The share of video tiles that a tile does not attend to.

  bool operator==(const Recipe&) const = default;
};

/// An adapter that is part of a loaded model.
struct AppliedAdapter {
  std::string name;  ///< Clients see it, so it is no path of the worker's.
  std::string sha256;
  double strength = 1;
};

/// What a checkpoint is best asked for, if that is not what its profile assumes.
struct ClipDefaults {
  Size size;
  int steps = 0;
};

/// What a loaded model says of itself. Workers publish it, so that the API can refuse what would not run.
struct Capabilities {
  /// Equal for two groups only if one may resume the other's latents: same weights, adapter and precision.
  std::string fingerprint;
  /// Text, audio and video rows of the longest sequence that fits in memory.
  int max_rows = 0;
  /// The transformer runs that its ladder has. 0: it has none, and takes any number.
  int steps = 0;
  double flow_shift = 0;
  double audio_flow_shift = 0;
  /// The weights are random, or there are none: the clips show nothing.
  bool synthetic = false;
  bool demo = false;  ///< It is the toy that knows only a bouncing ball.
  std::optional<ClipDefaults> defaults;

  // With the fingerprint, these are a video's provenance.
  std::string weights;  ///< A hub id and its commit, or a folder's own name: never a path of the worker's.
  std::string precision;
  std::vector<AppliedAdapter> adapters;
  std::vector<std::string> speedups;  ///< Whatever trades exactness for time, beyond the precision.
  std::string version;                ///< Of backlot. The worker fills it in.
};

BACKLOT_DECLARE_JSON(Recipe);
BACKLOT_DECLARE_JSON(AppliedAdapter);
BACKLOT_DECLARE_JSON(ClipDefaults);
BACKLOT_DECLARE_JSON(Capabilities);

}  // namespace backlot
