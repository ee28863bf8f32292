#pragma once

#include <map>

#include "ops/backlot/doctor/finding.hpp"

namespace backlot::doctor {

/// A finding for each heavy operation among a rank's facts, and a warning for each kernel that was passed over.
Findings examine_kernels(const std::map<std::string, std::string>& facts);

/// One for each line, which ends with its remedy after a semicolon.
Findings warnings_in(const std::string& check, const std::string& lines);

}  // namespace backlot::doctor
