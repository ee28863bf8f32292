#pragma once

#include <atomic>

#include "actors/runtime/supervisor.hpp"
#include "storage/jobs/pairing.hpp"

namespace backlot {

/// Keeps `custody` up to date, and says in the log when it is not held. It quits, which ends the process, if a store
/// that could not be read at the start turns out to be the wrong one.
void start_custodian(Supervisor& supervisor, Pairing& pairing, std::atomic<Custody>& custody,
                     std::chrono::milliseconds lease);

}  // namespace backlot
