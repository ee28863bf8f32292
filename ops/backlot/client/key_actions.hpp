#pragma once

#include "ops/backlot/client/admin.hpp"
#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// The body for an action on keys, with only the flags that were given. Throws a Failure for one that it does not take.
nlohmann::json key_request(const AdminOptions& options);

/// Says on stderr what the operator has to know after that action.
void advise_on_key(const AdminOptions& options, const nlohmann::json& key);

}  // namespace backlot::client
