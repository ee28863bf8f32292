#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "workers/media/image/image.hpp"

/// Still pictures of one of our own MP4 files. They throw "unreadable_clip" if it cannot be decoded.
namespace backlot {

/// From yuv420p in BT.709's limited range, with each chroma sample at the centre of its block.
Image to_rgb(Size size, std::span<const std::uint8_t> yuv);

/// The first frame at full size, as WebP.
std::string make_thumbnail(const std::filesystem::path& clip);

/// Sixteen of the clip's `frames`, evenly spaced from the first to the last, in four rows of four, as JPEG. Each is at
/// most 320 pixels on its longer side.
std::string make_spritesheet(const std::filesystem::path& clip, int frames);

/// Number 0, or the number of the clip's last frame.
Image end_frame_of(const std::filesystem::path& clip, int number, MediaFormat format);

}  // namespace backlot
