#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "scheduler/job/format.hpp"

namespace backlot {

/// A WebP that loops through whole frames of 8-bit RGB once in `seconds`. Small frames are enlarged, at most fourfold,
/// towards 256 pixels on their long side.
///
/// The loop is entered at the middle frame, number count / 2. Some viewers show only a file's first, and a clip's own
/// may be black, or the keyframe that all its takes share. Throws a Failure.
std::string encode_preview(Size size, std::span<const std::uint8_t> rgb_frames, double seconds);

}  // namespace backlot
