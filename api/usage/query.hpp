#pragma once

#include "api/http/message.hpp"
#include "storage/jobs/usage.hpp"

namespace backlot {

/// From the parameters start, end, period and group_by. Throws a Failure for one that is wrong.
UsageQuery requested_usage(const http::Request& request, Instant now);

}  // namespace backlot
