#pragma once

#include "actors/runtime/supervisor.hpp"
#include "actors/workflow/sequence.hpp"

namespace backlot {

/// Starts the actor that submits the next shots of sequences and the next requests of batches. Every API node has one,
/// and it knows nothing that is not in Redis.
void start_feeder(Supervisor& supervisor, JobStore& store, const QueueLimits& limits, QueueEstimate estimate);

}  // namespace backlot
