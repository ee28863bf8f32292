#pragma once

#include <string>
#include <vector>

#include "ops/backlot/client/checks.hpp"
#include "ops/backlot/client/endpoint.hpp"
#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// "4xB200": so many GPUs of that model.
struct GpuExpectation {
  int count = 0;
  std::string model;

  /// Throws a Failure for anything else.
  static GpuExpectation parse(const std::string& text);
};

/// Each group that was granted the job, as the admin routes show it: its host, ranks, model and setup. Throws a Failure
/// that says why they cannot be known.
nlohmann::json groups_that_ran(const Endpoint& admin, const std::string& job);

/// A group's distinct devices: "4 x NVIDIA B200", or "4 CPU rank(s)".
std::string hardware_of(const nlohmann::json& group);

/// Passes if each group has just those GPUs. The model is whole words of a GPU's name, so that B200 is not GB200.
Check check_gpus(const GpuExpectation& expected, const nlohmann::json& groups);

}  // namespace backlot::client
