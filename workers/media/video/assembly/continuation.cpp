#include "workers/media/video/assembly/continuation.hpp"

#include <algorithm>

#include "workers/media/video/assembly/ramp.hpp"

namespace backlot {
namespace {

/// Burg's method, whose filter is stable. A sample is predicted as -sum(filter[k] * sample k before), for k from 1.
std::vector<double> prediction_filter(std::span<const float> past) {
  constexpr std::size_t order = 16;
  std::vector<double> forward(past.begin(), past.end());
  std::vector<double> backward = forward;
  std::vector<double> filter{1};
  for (std::size_t stage = 1; stage <= std::min(order, past.size() / 2); ++stage) {
    double product = 0;
    double energy = 1e-9;  // What is left of a pure tone is rounding, which should not be modelled.
    for (std::size_t i = stage; i < past.size(); ++i) {
      product += forward[i] * backward[i - 1];
      energy += forward[i] * forward[i] + backward[i - 1] * backward[i - 1];
    }
    const double reflection = -2 * product / energy;
    for (std::size_t i = past.size() - 1; i >= stage; --i) {
      backward[i] = backward[i - 1] + reflection * forward[i];
      forward[i] += reflection * backward[i - 1];
    }
    filter.push_back(0);
    const std::vector<double> before = filter;
    for (std::size_t k = 1; k <= stage; ++k) filter[k] += reflection * before[stage - k];
  }
  return filter;
}

std::vector<double> predict(std::span<const float> past, std::int64_t count) {
  const std::vector<double> filter = prediction_filter(past);
  std::vector<double> sound(past.begin(), past.end());
  for (std::int64_t i = 0; i < count; ++i) {
    double next = 0;
    for (std::size_t k = 1; k < filter.size(); ++k) next -= filter[k] * sound[sound.size() - k];
    sound.push_back(next);
  }
  return {sound.end() - count, sound.end()};
}

}  // namespace

std::vector<float> continuation_of(std::span<const float> past, int sample_rate) {
  const std::int64_t length = sample_rate / 20;
  std::vector<float> sound(length);
  if (past.empty()) return sound;
  // A mirror alone would turn a wave round at a corner. A prediction alone dies away at once if the sound is noise.
  const std::vector<double> predicted = predict(past, sample_rate / 200);
  const float peak = std::max(std::ranges::max(past), -std::ranges::min(past));
  const std::int64_t known = std::ssize(past);
  for (std::int64_t i = 0; i < length; ++i) {
    const std::int64_t folded = i % (2 * known);
    float sample = past[folded < known ? known - 1 - folded : folded - known];
    if (i < std::ssize(predicted)) {
      sample = std::lerp(std::clamp(static_cast<float>(predicted[i]), -2 * peak, 2 * peak), sample,
                         ramp(i, std::ssize(predicted)));
    }
    sound[i] = sample * ramp(length - 1 - i, length / 3);
  }
  return sound;
}

}  // namespace backlot
