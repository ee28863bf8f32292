#pragma once

#include <functional>
#include <string>

#include "ops/backlot/client/admin.hpp"
#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// `admin jobs cancel` or `retry` with filters: counts the jobs, asks, and then acts on those. `post` calls the
/// action's route with the filters and any more of a query. Returns 1 if the answer was no, or a job was skipped.
int act_on_many(const AdminOptions& options, const std::function<nlohmann::json(const std::string& more)>& post);

}  // namespace backlot::client
