#pragma once

#include <string_view>

#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// The rows of a report, and then their total.
void print_usage(const nlohmann::json& report);

/// As it is, except on a terminal, which users' text must not drive.
void print_usage_csv(std::string_view csv);

}  // namespace backlot::client
