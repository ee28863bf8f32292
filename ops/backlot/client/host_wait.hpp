#pragma once

#include <string>

#include "ops/backlot/client/http.hpp"
#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// Asks for the host at `path` until it has no work left, and gives it as it is then. It waits out restarts of the
/// server and of Redis. Throws a Failure if the drain is taken back, or the key refused.
nlohmann::json await_drained(Http& http, const std::string& path, nlohmann::json host);

}  // namespace backlot::client
