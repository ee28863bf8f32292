#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "scheduler/job/geometry.hpp"

namespace backlot {

/// A picture that a clip starts or ends on. The object store has it as canvas-sized RGB, under keyframe_key().
struct Keyframe {
  int frame_index = 0;  ///< 0 or -1.
  std::string sha256;   ///< Of the stored bytes.

  bool operator==(const Keyframe&) const = default;
};

/// Everything that decides a clip's pictures and sound, whichever dialect asked for it.
struct ClipSpec {
  std::string prompt;
  Size size;       ///< What is delivered: even sides, cut from the centre of the canvas.
  int frames = 0;  ///< 17n + 5.
  int steps = 0;   ///< Transformer runs.
  std::uint64_t seed = 0;
  std::optional<double> flow_shift;  ///< Absent: the checkpoint's own.
  std::optional<double> audio_flow_shift;
  std::vector<Keyframe> keyframes;  ///< The first before the last.

  Size canvas() const { return canvas_around(size); }
  LatentShape latents() const { return LatentShape::of(canvas(), frames); }
  bool operator==(const ClipSpec&) const = default;
};

BACKLOT_DECLARE_JSON(Size);
BACKLOT_DECLARE_JSON(Keyframe);
BACKLOT_DECLARE_JSON(ClipSpec);

}  // namespace backlot
