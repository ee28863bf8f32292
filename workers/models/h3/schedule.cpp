#include "workers/models/h3/schedule.hpp"

#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::h3 {
namespace {

/// In float32, as the reference computes them. It drops a level that an extreme shift repeats; we keep it, as a step
/// that moves nothing, so that picture and sound stay in step.
std::vector<float> sigmas(const std::vector<double>& ladder, double shift, const char* param) {
  std::vector<float> levels;
  for (const double rung : ladder) {
    const auto u = static_cast<float>(rung);
    levels.push_back(static_cast<float>(shift) * u / (1 + static_cast<float>(shift - 1) * u));
    if (shift <= 0 || levels.back() <= 0 || !std::isfinite(levels.back())) {
      throw Failure{Blame::request, errc::invalid_value,
                    fmt::format("{} {} gives no usable schedule; usual values lie between 1 and 20", param, shift),
                    param};
    }
  }
  levels.push_back(0);
  return levels;
}

}  // namespace

Schedule Schedule::shifted(int steps, double video_shift, double audio_shift, const std::vector<double>& ladder) {
  if (steps < 1)
    throw Failure{Blame::request, errc::invalid_value, "a clip takes at least one step", "num_inference_steps"};
  if (!ladder.empty() && std::ssize(ladder) != steps) {
    throw Failure{Blame::request, errc::invalid_value,
                  fmt::format("this model takes exactly {} steps, not {}; leave the number out", ladder.size(), steps),
                  "num_inference_steps"};
  }
  std::vector<double> rungs = ladder;
  for (int step = 0; ladder.empty() && step < steps; ++step) rungs.push_back(1 - static_cast<double>(step) / steps);
  return {sigmas(rungs, video_shift, "flow_shift"), sigmas(rungs, audio_shift, "audio_flow_shift")};
}

}  // namespace backlot::h3
