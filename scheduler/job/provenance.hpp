#pragma once

#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/clip.hpp"

namespace backlot {

/// What made a video, as its object and its MP4 state it. What an earlier release did not record is null.
nlohmann::json provenance_of(const Capabilities& model, const ClipSpec& spec);

}  // namespace backlot
