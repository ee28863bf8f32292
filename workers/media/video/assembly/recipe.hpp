#pragma once

#include <optional>

#include "scheduler/job/deliverable.hpp"
#include "workers/media/video/encoders.hpp"
#include "workers/media/video/muxer.hpp"

namespace backlot {

/// How a file format is made.
struct Recipe {
  Muxer::Layout layout;
  std::optional<PictureCodec> picture;
  SoundCodec sound;
};

Recipe recipe_for(FileFormat format, const EncoderSettings& h264);

}  // namespace backlot
