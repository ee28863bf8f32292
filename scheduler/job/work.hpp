#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

enum class Stage { queued, preparing, denoising, decoding, finalizing, done, paused };

/// What a transformer run on so many rows costs, in units that only compare one size with another.
double run_units(int rows);

/// How much there is to do for a clip.
struct Work {
  int rows = 0;   ///< Of the picture, the sound and the inputs, in the largest run.
  int steps = 0;  ///< Of all stages.
  int frames = 0;
  int prompt_rows = 0;  ///< At most. It is exact wherever that decides whether a known group has room.
  std::vector<int>
      skipped;  ///< The steps, from 0 and rising, that reuse an earlier one's work and take almost no time.
  /// Each step's time, in whole runs: less for a smaller size, and more for several runs. Empty: 1 each.
  std::vector<double> weights;

  /// Adds steps that each run the transformer so many times, on `stage_rows` of the `rows`.
  void add_steps(int count, int stage_rows, int runs_each);

  double weight_of(int step) const { return step < std::ssize(weights) ? weights[step] : 1; }
  bool skips(int step) const { return std::ranges::binary_search(skipped, step); }
  /// The whole transformer runs that are left after so many finished steps.
  double runs_after(int step) const;
  bool fits(int max_rows) const { return rows + std::max(1, prompt_rows) <= max_rows; }
};

/// Seconds for each stage of an attempt. In a measurement, 0 means "not finished yet".
struct Cost {
  double step = 0;  ///< One whole transformer run, on all of the Work's rows.
  double decode = 0;
  double finalize = 0;
  bool guessed = false;  ///< Nothing has been measured: good for proportions, not for an ETA.
};

/// Finished work. It never falls within an attempt.
struct Progress {
  Stage stage = Stage::queued;
  int step = 0;
  int frames = 0;  ///< Decoded.
  Cost measured;
};

/// Seconds for which the job still needs its group.
double gpu_seconds_left(const Work& work, const Progress& progress, const Cost& cost);

/// Seconds until the video is published, preferring the attempt's own pace to the estimate.
std::optional<double> seconds_left(const Work& work, const Progress& progress, const Cost& estimate);

/// 0 to 99: the share of the estimated time that the finished work stands for.
int percent_done(const Work& work, const Progress& progress, const Cost& estimate);

BACKLOT_DECLARE_JSON(Stage);
BACKLOT_DECLARE_JSON(Work);
BACKLOT_DECLARE_JSON(Cost);
BACKLOT_DECLARE_JSON(Progress);

}  // namespace backlot
