#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace backlot {

/// The gain `at` so many samples into a fade-in: half a cosine, which has no corner to be heard. It is 0 before, and 1
/// from `length` on.
inline float ramp(std::int64_t at, std::int64_t length) {
  if (at < 0) return 0;
  if (at >= length) return 1;
  return static_cast<float>(
      0.5 - 0.5 * std::cos(std::numbers::pi * (static_cast<double>(at) + 0.5) / static_cast<double>(length)));
}

}  // namespace backlot
