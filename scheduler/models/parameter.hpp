#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/parameters.hpp"

namespace backlot {

inline constexpr int max_steps = 200;

/// One row of a family's table. The request parser, the config file, the flags, the schema, the fingerprint and
/// `provenance` all read it, so a new parameter is its row and what the engine does with it.
struct Parameter {
  enum class Type {
    flag,
    whole,     ///< From `least` to `most`.
    number,    ///< The same.
    positive,  ///< Any number above 0.
    text,
    choice,  ///< One of `choices`.
    ladder,  ///< Each run's noise level before the shift, falling from at most 1 and without the final 0.
  };

  std::string name;  ///< With underscores. Flags and profiles spell it with dashes.
  Type type = Type::flag;
  double least = 0;
  double most = 0;
  std::vector<std::string> choices;
  /// What it is if nothing sets it. Where the checkpoint decides, this is what a job shows until a worker has said.
  std::optional<ParameterValue> usual;

  bool by_request = false;
  bool by_profile = false;
  bool by_flag = false;  ///< For every profile of the process that does not set it.
  /// Any value but the usual one trades exactness for time, and is listed in the video's `speedups`.
  bool lossy = false;
  /// The engine puts it into the fingerprint and `provenance` itself, because the checkpoint or the GPU has a say.
  bool engine_reports = false;
  std::string help;

  bool admits(const ParameterValue& value) const;
  /// What it admits, to follow "must be".
  std::string expected() const;
  std::string dashed_name() const;
};

/// Throws the request's Failure if a value is above its entry in a checkpoint's `limits`.
void check_limits(const Parameters& values, const Parameters& limits);

// Rows that any family may have. The command's flags and the profiles know them by these names.

/// "adapter", "adapter_strength" and "adapter_alpha".
std::vector<Parameter> adapter_parameters();
Parameter attention_precision_parameter();
Parameter kernels_parameter();
/// `choices` are those beside "auto".
Parameter precision_parameter(std::vector<std::string> choices);

}  // namespace backlot
