#pragma once

#include "scheduler/base/json_fwd.hpp"
#include "scheduler/models/parameter.hpp"

namespace backlot {

/// The values that a request may give it, as JSON Schema.
nlohmann::json schema_of(const Parameter& row);

}  // namespace backlot
