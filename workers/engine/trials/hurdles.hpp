#pragma once

#include "workers/engine/trials/course.hpp"

namespace backlot::tensor {

/// Draws the inputs for each of the contest's shapes, and computes what should come of them.
std::vector<Hurdle> hurdles_for(const Contest& contest, at::Device device);

}  // namespace backlot::tensor
