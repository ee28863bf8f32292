#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "scheduler/job/format.hpp"
#include "workers/contract/options.hpp"
#include "workers/engine/bench_report.hpp"
#include "workers/models/h3/harsh_weights.hpp"

namespace backlot::h3 {

using tensor::Distance;
using tensor::StageTiming;

struct Workload {
  std::string name;
  Size size;
  int frames = 0;
  std::vector<MediaKind> references;  ///< Each is 16:9. A video is as long as the clip, and has sound.

  /// "Q" (448x256, 243 frames), "F" (1344x768, 124 frames) or WIDTHxHEIGHTxFRAMES. After any of them, "+" and an i for
  /// each image and a v for each video give it references.
  static Workload parse(const std::string& name);
};

/// What is measured.
struct Trial {
  EngineOptions options;
  std::vector<Workload> workloads;
  int prompt_tokens = 64;
  Harshness harshness;
  int lora_rank = 0;  ///< Of a random LoRA that each forward is also timed with. 0: none.
};

struct Plan;

/// Puts those in use that rank 0 of a group of `ranks` would choose.
std::map<std::string, std::string> choose_kernels(const Plan& plan, int ranks);

/// Loads rank 0's share of a group of `ranks`, and times each stage of each workload, reporting as it goes. The other
/// ranks do not exist, and exchanges with them are skipped.
void time_stages(const Trial& trial, int repeats, int ranks, const std::function<void(const StageTiming&)>& report);

/// Writes a temporary checkpoint of the DiT, with as many random blocks as make about `bytes`, and times loading it.
StageTiming time_loading(const EngineOptions& options, std::int64_t bytes, int repeats);

/// Loads the model both ways in turn. Empty if nothing is in 8 bits.
std::vector<Distance> distances(const Trial& trial);

}  // namespace backlot::h3
