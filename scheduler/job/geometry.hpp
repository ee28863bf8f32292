#pragma once

#include <cstdint>
#include <optional>

namespace backlot {

inline constexpr int frames_per_second = 24;
inline constexpr int audio_sample_rate = 32000;
inline constexpr int audio_channels = 2;

inline constexpr int canvas_multiple = 32;
inline constexpr int default_short_edge = 768;
inline constexpr int max_canvas_pixels = 1344 * 768;
inline constexpr int max_aspect_ratio = 4;

/// What a request may ask for, before the count is rounded up: 4 to 15 seconds.
inline constexpr int min_requested_frames = 96;
inline constexpr int max_requested_frames = 362;

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// The model's canvas for a ratio, or nothing unless it lies within 1:4 to 4:1.
std::optional<Size> canvas_for_ratio(double width, double height, int short_edge = default_short_edge);

/// Shrinks a size to the largest area, if it is larger, and rounds each side to the nearest canvas multiple.
Size fit_canvas(double width, double height);

/// The smallest canvas that holds `size`.
Size canvas_around(Size size);

/// The frames to ask for, given a duration. Ties go to the even count.
std::int64_t frames_in(double seconds);

/// The next count of the form 17n + 5, or nothing if `requested` is out of range.
std::optional<int> playable_frames(std::int64_t requested);

/// The sizes of a clip's latents. `canvas` is in multiples of 32 and `frames` is 17n + 5.
struct LatentShape {
  int frames = 0;
  int height = 0;
  int width = 0;
  int audio = 0;  ///< Latents per channel.

  static LatentShape of(Size canvas, int frames);

  int video_rows() const { return frames * (height / 2) * (width / 2); }
  int audio_rows() const { return audio_channels * audio; }
  int media_rows() const { return video_rows() + audio_rows(); }
  int audio_samples() const { return 800 * audio; }  ///< Per channel.
};

}  // namespace backlot
