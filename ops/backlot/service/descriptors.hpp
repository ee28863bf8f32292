#pragma once

#include "api/http/server.hpp"
#include "ops/backlot/service/options.hpp"

namespace backlot {

/// The HTTP server's limits, with no more connections than leave descriptors for files, Redis and the ranks. Throws a
/// Failure if this process may open too few files to serve at all, so workers call it too.
http::ServerLimits limits_within_descriptors(const ServiceOptions& options);

}  // namespace backlot
