#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/context.hpp"

namespace backlot {

/// Starts the actor that keeps what routes read without asking Redis up to date: the keys, the FleetView, and the
/// other processes' statuses.
void start_refresher(Supervisor& supervisor, ApiContext& api, const caf::actor& pool);

}  // namespace backlot
