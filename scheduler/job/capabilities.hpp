#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "scheduler/job/format.hpp"
#include "scheduler/job/parameters.hpp"

namespace backlot {

/// An adapter that is part of a loaded model.
struct AppliedAdapter {
  std::string name;  ///< Clients see it, so it is no path of the worker's.
  std::string sha256;
  double strength = 1;
};

/// What a checkpoint is best asked for, if that may not be what its profile assumes. It is known before any load.
struct ClipDefaults {
  Size size;
  int steps = 0;
  bool few_step_weights = false;   ///< As in Capabilities.
  Parameters parameters;           ///< Those that differ from their usual values.
  Parameters limits;               ///< The most that these weights take of some.
  std::vector<std::string> names;  ///< What clients call these very weights, if the family has several.
};

/// What a loaded model says of itself. Workers publish it, so that the API can refuse what would not run.
struct Capabilities {
  /// Equal for two groups only if one may resume the other's latents: same weights, adapter and precision.
  std::string fingerprint;
  /// Text, audio and video rows of the longest sequence that fits in memory.
  int max_rows = 0;
  /// The transformer runs that its ladder has. 0: it has none, and takes any number.
  int steps = 0;
  /// The weights are a distillation, with or without a ladder.
  bool few_step_weights = false;
  /// What a request gets for the parameters that it leaves out.
  Parameters parameters;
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

BACKLOT_DECLARE_JSON(AppliedAdapter);
BACKLOT_DECLARE_JSON(ClipDefaults);
BACKLOT_DECLARE_JSON(Capabilities);

}  // namespace backlot
