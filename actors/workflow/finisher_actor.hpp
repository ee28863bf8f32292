#pragma once

#include "actors/runtime/supervisor.hpp"
#include "actors/workflow/finishing.hpp"

namespace backlot {

/// Starts the two actors that join sequences and make other formats, each one job at a time. One of them takes no job
/// with a slow encoder, so that those never hold up a join.
void start_finishers(Supervisor& supervisor, JobStore& store, ObjectStore& objects, const EncoderSettings& settings,
                     const std::string& host);

}  // namespace backlot
