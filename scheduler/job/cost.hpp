#pragma once

#include <map>
#include <optional>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

enum class Stage { queued, preparing, denoising, decoding, finalizing, done };

/// How much there is to do for a clip.
struct Work {
  int rows = 0;  ///< Of video and sound. The prompt's few are left out.
  int steps = 0;
  int frames = 0;
};

/// Seconds for each stage of an attempt. In a measurement, 0 means "not finished yet".
struct Cost {
  double step = 0;  ///< One transformer run.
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

/// Learns what one profile's stages cost, as a moving average for each size of clip. A size that it has not seen is
/// scaled from the nearest that it has.
class CostModel {
public:
  void learn(int rows, const Cost& measured);
  Cost estimate(int rows) const;

private:
  /// Seconds per unit of work, by the logarithm of the row count.
  using Rates = std::map<int, double>;
  Rates step_;
  Rates decode_;
  Rates finalize_;
};

BACKLOT_DECLARE_JSON(Stage);
BACKLOT_DECLARE_JSON(Work);
BACKLOT_DECLARE_JSON(Cost);
BACKLOT_DECLARE_JSON(Progress);

}  // namespace backlot
