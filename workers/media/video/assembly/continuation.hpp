#pragma once

#include <span>
#include <vector>

namespace backlot {

/// How one channel might go on after `past`, with neither a click nor a hole: it is predicted at first, then mirrored,
/// and silent from 50 ms on, which is where the result ends.
std::vector<float> continuation_of(std::span<const float> past, int sample_rate);

}  // namespace backlot
