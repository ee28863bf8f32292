#pragma once

#include <cstdint>
#include <string>

#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

struct EncoderTrial {
  std::string clip;
  MediaFormat format;
  int frames = 0;
  int chunk_frames = 0;  ///< The decoder hands over this many at once, every `chunk_seconds`.
  double chunk_seconds = 0.5;
  int repeats = 3;
  EncoderSettings settings;
};

struct EncoderTiming {
  double seconds = 0;                   ///< With every frame at hand from the start.
  double seconds_after_last_frame = 0;  ///< With chunks that come at the decoder's pace: what a client waits for.
  std::int64_t bytes = 0;
  double psnr = 0;  ///< Over all samples of all frames, as FFmpeg's filter averages it.
};

struct EncoderTimings {
  Size size;
  int frames = 0;
  EncoderTiming clip;
  EncoderTiming noise;  ///< Every sample uniformly random, which is an encoder's worst case.
};

/// Encodes the start of a clip, with silence, into a temporary file, as a sink would.
EncoderTimings time_encoder(const EncoderTrial& trial);

}  // namespace backlot
