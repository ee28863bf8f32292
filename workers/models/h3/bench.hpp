#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "scheduler/job/format.hpp"
#include "workers/contract/options.hpp"
#include "workers/models/h3/harsh_weights.hpp"

namespace backlot::h3 {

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

struct StageTiming {
  std::string workload;  ///< Empty for a stage that has none.
  std::string stage;
  double first_seconds = 0;     ///< The first call, which also prepares for the size.
  std::vector<double> samples;  ///< The calls after it.
  std::int64_t peak_gpu_bytes = 0;
  std::int64_t file_bytes = 0;  ///< For loading.
};

/// How far a stage's result is from the same with nothing in 8 bits.
struct Distance {
  std::string workload;
  std::string stage;
  /// For a forward, ‖difference‖ / ‖velocity‖ of the "video" and the "audio". For the decoder, the "psnr" in dB.
  std::map<std::string, double> figures;
};

/// Loads rank 0's share of a group of `ranks`, and times each stage of each workload, reporting as it goes. The other
/// ranks do not exist, and exchanges with them are skipped.
void time_stages(const Trial& trial, int repeats, int ranks, const std::function<void(const StageTiming&)>& report);

/// Writes a temporary checkpoint of the DiT, with as many random blocks as make about `bytes`, and times loading it.
StageTiming time_loading(const EngineOptions& options, std::int64_t bytes, int repeats);

/// Loads the model both ways in turn. Empty if nothing is in 8 bits.
std::vector<Distance> distances(const Trial& trial);

}  // namespace backlot::h3
