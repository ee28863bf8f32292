#pragma once

#include "ops/backlot/doctor/finding.hpp"

namespace backlot::doctor {

/// Tries a store that is no folder. A finding that has failed is the last.
Findings examine_bucket(const std::string& url);

}  // namespace backlot::doctor
