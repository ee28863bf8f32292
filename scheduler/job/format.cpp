#include "scheduler/job/format.hpp"

#include <algorithm>
#include <cmath>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(Size, width, height)
BACKLOT_JSON(MediaFormat, fps, sample_rate, channels)

std::int64_t MediaFormat::frames_in(double seconds) const { return std::llrint(std::clamp(seconds * fps, -1e9, 1e9)); }

}  // namespace backlot
