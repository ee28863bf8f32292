#pragma once

#include "workers/media/recording/recording.hpp"

namespace backlot {

/// What decode_recording() makes of a file, for a person to play: a video as an MP4, and a sound as a WAV of floats.
std::string playable_excerpt(const Content& file, const Excerpt& excerpt, const MediaShape& shape);

}  // namespace backlot
