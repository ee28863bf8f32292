#pragma once

#include <filesystem>
#include <optional>

#include "workers/media/video/clip_reader.hpp"

namespace backlot {

/// What decoding all of a clip shows. Pictures are judged by the mean luma of each 8x8 block, which coding noise
/// hardly moves but one small object does.
struct ClipMeasures {
  ClipContents contents;
  /// The RMS level of the sound in dB of full scale, less any constant offset. Nothing for perfect silence.
  std::optional<double> loudness;
  /// Frames with no block more than 8 levels above black.
  int black_frames = 0;
  /// Other frames in which no two blocks differ by more than 8 levels.
  int blank_frames = 0;
  /// As NoiseMeter counts them.
  int noise_frames = 0;
  /// The longest run of frames in which no block strays more than 4 levels from where it began.
  int longest_still = 0;
};

/// Throws what read_clip() throws.
ClipMeasures measure_clip(const std::filesystem::path& path);

}  // namespace backlot
