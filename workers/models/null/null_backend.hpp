#pragma once

#include <memory>

#include "workers/contract/backend.hpp"

namespace backlot {

/// A backend without a model, for fault tests and queue benchmarks: a moving grey ramp and a tone. The seed, the
/// inputs and the LoRAs decide where the ramp starts. If the model is a file named *.yuv, its raw 4:2:0 frames replace
/// the ramp.
///
/// Words of the form name=number in the prompt make it slow or faulty. A place is a step, or the step count plus the
/// number of a chunk of frames.
///
/// | step_ms, chunk_ms | take this long over each whole run, or each chunk                    |
/// | crash, hang       | die, or block for ever, at this place                                |
/// | throw             | throw an error that the process does not survive, like a CUDA fault  |
/// | nan               | report non-finite output                                             |
/// | torn              | deliver a chunk that is not whole frames, which fails the sink       |
/// | lost              | leave this chunk out                                                 |
/// | silent            | if 1, make no sound, which is far quicker to encode                  |
/// | beep              | make sound only in each frame of the video whose number this divides |
/// | rank              | the rank that crashes, hangs or throws (0)                           |
///
/// It keeps to the rules of any family, and draws the parameters `tint` and `banded` of one that has them. A clip with
/// a tail goes on with the ramp and the beeps of the clip before. It reports the ladder that it is loaded with as its
/// own, and fails to load while its adapter is not a file.
std::unique_ptr<GenerationBackend> make_null_backend(const EngineOptions& options, const Placement& placement);

}  // namespace backlot
