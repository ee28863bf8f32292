#pragma once

#include "actors/worker/worker.hpp"

namespace backlot {

/// A sink for a live session's segment. It relays each fragment as it is made, and stores the last frame too.
caf::actor spawn_segment_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);

}  // namespace backlot
