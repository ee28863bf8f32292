#pragma once

#include <cstddef>
#include <cstdint>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// The rates of a clip's picture and sound.
struct MediaFormat {
  int fps = 0;
  int sample_rate = 0;
  int channels = 0;

  /// The frames to ask for, given a duration. Ties go to the even count.
  std::int64_t frames_in(double seconds) const;
  double seconds_of(std::int64_t frames) const { return static_cast<double>(frames) / fps; }
  /// The fewest samples of a channel that last as long as so many frames.
  std::int64_t samples_to_cover(std::int64_t frames) const { return (frames * sample_rate + fps - 1) / fps; }

  bool operator==(const MediaFormat&) const = default;
};

/// The bytes of one frame: planes Y, U and V of 8-bit 4:2:0, unpadded, BT.709 in limited range.
constexpr std::size_t frame_bytes(Size size) { return static_cast<std::size_t>(size.width) * size.height * 3 / 2; }

/// The bytes of a picture in rows of 8-bit RGB.
constexpr std::size_t rgb_bytes(Size size) { return static_cast<std::size_t>(size.width) * size.height * 3; }

BACKLOT_DECLARE_JSON(Size);
BACKLOT_DECLARE_JSON(MediaFormat);

}  // namespace backlot
