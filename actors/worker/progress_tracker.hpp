#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "scheduler/job/work.hpp"

namespace backlot {

/// Turns the moments at which an attempt's work finishes into its Progress.
class ProgressTracker {
public:
  using Time = std::chrono::steady_clock::time_point;

  ProgressTracker(Work work, Progress start) : work_{std::move(work)}, progress_{start} {}

  const Progress& progress() const { return progress_; }
  bool has_all_frames() const { return progress_.frames >= work_.frames; }

  void started(int from_step, Time now) {
    mark_ = now;
    progress_.stage = from_step < work_.steps ? Stage::denoising : Stage::decoding;
  }

  void step_finished(int step, Time now) {
    // A skipped step's moment counts towards the next run.
    if (!work_.skips(step - 1)) time_step(lap(now), work_.weight_of(step - 1));
    progress_.step = std::max(progress_.step, step);
    if (step == work_.steps) progress_.stage = Stage::decoding;
  }

  void frames_decoded(int count, Time now) {
    progress_.frames += count;
    if (!has_all_frames()) return;
    progress_.measured.decode = lap(now);
    progress_.stage = Stage::finalizing;
  }

  void stored(Time now) { progress_.measured.finalize = lap(now); }

private:
  /// The first step's time includes the text encoder's, so it counts only until there is a second.
  void time_step(double seconds, double runs) {
    if (++steps_timed_ == 2) seconds_timed_ = runs_timed_ = 0;
    seconds_timed_ += seconds;
    runs_timed_ += runs;
    progress_.measured.step = seconds_timed_ / runs_timed_;
  }

  double lap(Time now) { return std::chrono::duration<double>{now - std::exchange(mark_, now)}.count(); }

  Work work_;
  Progress progress_;
  Time mark_;
  int steps_timed_ = 0;
  double seconds_timed_ = 0;
  double runs_timed_ = 0;
};

}  // namespace backlot
