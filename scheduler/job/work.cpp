#include "scheduler/job/work.hpp"

#include <algorithm>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM_OR(Stage, Stage::denoising, "queued", "preparing", "denoising", "decoding", "finalizing", "done",
                     "paused")
BACKLOT_JSON(Cost, step, decode, finalize, guessed)
BACKLOT_JSON(Progress, stage, step, frames, measured)

void to_json(Json& to, const Work& from) {
  BACKLOT_WRITE_FIELDS(rows, steps, frames, prompt_rows)
  if (!from.skipped.empty()) to["skipped"] = from.skipped;
  if (std::ranges::count(from.weights, 1) < std::ssize(from.weights)) to["weights"] = from.weights;
}

void from_json(const Json& from, Work& to) { BACKLOT_READ_FIELDS(rows, steps, frames, prompt_rows, skipped, weights) }

/// A run is linear in the rows for its products and quadratic for its attention. In a large model the two are equal at
/// about this many rows.
constexpr double attention_break_even_rows = 26880;

double run_units(int rows) { return rows * (1 + rows / attention_break_even_rows); }

void Work::add_steps(int count, int stage_rows, int runs_each) {
  weights.resize(steps, 1);
  steps += count;
  weights.resize(steps, runs_each * (run_units(stage_rows) / run_units(rows)));
}

double Work::runs_after(int step) const {
  double runs = 0;
  for (; step < steps; ++step) runs += skips(step) ? 0 : weight_of(step);
  return runs;
}

double gpu_seconds_left(const Work& work, const Progress& progress, const Cost& cost) {
  const double undecoded = 1 - static_cast<double>(progress.frames) / work.frames;
  return work.runs_after(progress.step) * cost.step + undecoded * cost.decode;
}

std::optional<double> seconds_left(const Work& work, const Progress& progress, const Cost& estimate) {
  Cost cost = estimate;
  if (progress.measured.step > 0) {
    cost.step = progress.measured.step;
    if (estimate.guessed) {
      cost.decode *= cost.step / estimate.step;
      cost.finalize *= cost.step / estimate.step;
    }
  } else if (estimate.guessed) {
    return std::nullopt;
  }
  return gpu_seconds_left(work, progress, cost) + cost.finalize;
}

int percent_done(const Work& work, const Progress& progress, const Cost& estimate) {
  const double on_gpu = gpu_seconds_left(work, {}, estimate);
  if (on_gpu <= 0) return 0;
  const double done = on_gpu - gpu_seconds_left(work, progress, estimate);
  return std::min(99, static_cast<int>(100 * done / (on_gpu + estimate.finalize)));
}

}  // namespace backlot
