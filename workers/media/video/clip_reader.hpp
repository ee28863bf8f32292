#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "scheduler/job/format.hpp"

namespace backlot {

struct Track {
  std::string codec;  ///< As FFmpeg names it: "h264", "aac".
  double start = 0;   ///< Seconds, from the decoded frames' own times.
  double end = 0;
};

struct VideoTrack : Track {
  Size size;
  std::string pixel_format;
  int frames = 0;            ///< Decoded, whatever the index claims.
  double rate = 0;           ///< Frames a second, on average.
  double longest_frame = 0;  ///< The most seconds from one frame to the next.
  bool bt709 = false;        ///< Matrix, primaries and transfer are all tagged so, in limited range.
};

struct AudioTrack : Track {
  int sample_rate = 0;
  int channels = 0;
};

/// What a file turned out to hold.
struct ClipContents {
  std::string container;  ///< "mp4", or else FFmpeg's name for the format.
  std::string comment;
  double duration = 0;  ///< Seconds, as the container states it.
  std::optional<VideoTrack> video;
  std::optional<AudioTrack> audio;
  std::string damage;  ///< The first thing that could not be decoded. Empty if all of it was.
};

struct ClipListener {
  /// One frame as unpadded yuv420p, at the size of the first.
  std::function<void(Size, std::span<const std::uint8_t>)> frame;
  /// The next samples, their channels interleaved. The encoder's lead-in and padding are left out.
  std::function<void(std::span<const float>)> samples;
  /// Optional: ends the reading early.
  std::function<bool()> has_enough;
  /// Begins at the last key frame before so many seconds. What is skipped may be reported as damage.
  double skip_to = 0;
};

/// Decodes all of a local file's first video and audio tracks.
/// Throws the request's "unreadable_clip" if the file cannot be opened as media at all.
ClipContents read_clip(const std::filesystem::path& path, const ClipListener& listener);

}  // namespace backlot
