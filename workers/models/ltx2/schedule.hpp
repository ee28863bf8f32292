#pragma once

#include <vector>

namespace backlot::ltx2 {

// Noise levels: one for each step, and then 0.

/// From 1 to 8 steps.
std::vector<float> distilled_sigmas(int steps);
/// From 1 to 3 steps of the second stage.
std::vector<float> refining_sigmas(int steps);
/// For an undistilled model, from 2 steps on. The more rows, the longer it stays near noise.
std::vector<float> shifted_sigmas(int steps, int video_rows);

}  // namespace backlot::ltx2
