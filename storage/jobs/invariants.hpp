#pragma once

#include <string>
#include <vector>

#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot {

/// Replays every stored history, and describes each way in which it breaks the promise. Empty: it is kept.
///
/// Given `objects`, it also demands what must hold once faults have stopped and the work is done: every job has ended,
/// no group is leased, each video is whole, and there is no other object.
std::vector<std::string> audit(JobStore& store, ObjectStore* objects);

}  // namespace backlot
