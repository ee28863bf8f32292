#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "scheduler/job/format.hpp"

namespace backlot {

/// The mean luma of each square of a picture, row by row.
struct BlockMeans {
  BlockMeans(Size picture, std::span<const std::uint8_t> luma, int side);

  /// No two differ by more than 8 levels.
  bool is_flat() const;

  Size size;  ///< In squares.
  std::vector<float> values;
};

/// Counts the frames that look like latents which were never denoised.
///
/// A decoder turns those into a patch of random colour for each cell of 16 or 32 pixels, which lasts up to 8 frames. So
/// such noise is smooth from pixel to pixel and from frame to frame, and has to be looked for at longer distances.
/// Grass and gravel are as disorderly in space, but they last, and rain has a scene behind it.
class NoiseMeter {
public:
  /// A picture with a shorter side has too few cells to tell by.
  static constexpr int least_side = 192;

  /// `blocks` are the frame's, with a side of 8.
  void add(Size size, std::span<const std::uint8_t> luma, const BlockMeans& blocks);
  int noise_frames() const { return noise_frames_; }

private:
  struct Frame {
    BlockMeans blocks;
    bool is_suspect = false;  ///< It counts as noise, unless a later frame turns out to resemble it.
  };

  std::deque<Frame> recent_;
  int noise_frames_ = 0;
};

}  // namespace backlot
