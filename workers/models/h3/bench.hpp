#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scheduler/job/format.hpp"
#include "workers/contract/options.hpp"

namespace backlot::h3 {

struct Workload {
  static constexpr int prompt_tokens = 64;

  std::string name;
  Size size;
  int frames = 0;

  /// "Q" (448x256, 243 frames), "F" (1344x768, 124 frames) or WIDTHxHEIGHTxFRAMES.
  static Workload parse(const std::string& name);
};

struct StageTiming {
  std::string workload;  ///< Empty for a stage that has none.
  std::string stage;
  double first_seconds = 0;     ///< The first call, which also prepares for the size.
  std::vector<double> samples;  ///< The calls after it.
  std::int64_t peak_gpu_bytes = 0;
  std::int64_t file_bytes = 0;  ///< For loading.
};

/// ‖fp8 − bf16‖ / ‖bf16‖ for the velocities of one forward.
struct Float8Error {
  std::string workload;
  double video = 0;
  double audio = 0;
};

/// Loads rank 0's share of a group of `ranks`, and times each stage of each workload, reporting as it goes. The other
/// ranks do not exist, and exchanges with them are skipped.
void time_stages(const EngineOptions& options, const std::vector<Workload>& workloads, int repeats, int ranks,
                 const std::function<void(const StageTiming&)>& report);

/// Writes a temporary checkpoint of the DiT, with as many random blocks as make about `bytes`, and times loading it.
StageTiming time_loading(const EngineOptions& options, std::int64_t bytes, int repeats);

/// Loads the model in each of the two precisions in turn.
std::vector<Float8Error> float8_errors(EngineOptions options, const std::vector<Workload>& workloads);

}  // namespace backlot::h3
