#pragma once

#include "scheduler/job/model.hpp"

namespace backlot {

/// What made a video, as its object and its MP4 state it. What an earlier release did not record is null.
nlohmann::json provenance_of(const Capabilities& model);

}  // namespace backlot
