#include "scheduler/job/clip.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(Size, width, height)
BACKLOT_JSON(Keyframe, frame_index, sha256)
BACKLOT_JSON(ClipSpec, prompt, size, frames, steps, seed, flow_shift, audio_flow_shift, keyframes)

}  // namespace backlot
