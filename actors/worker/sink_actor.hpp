#pragma once

#include "actors/worker/worker.hpp"

namespace backlot {

/// Encodes the Audio and Frames that it is sent, on a thread of its own. With the clip's last frame it finishes the
/// file and uploads it. It tells `owner` ChunkEncoded for each chunk, and then SinkStored or SinkFailed.
/// The file of an extension begins with the video that it continues.
///
/// However it ends, its encoder ends and its scratch file is removed.
caf::actor spawn_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);

}  // namespace backlot
