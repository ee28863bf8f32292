#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/format.hpp"

namespace backlot {

/// Rows of 8-bit red, green and blue, top to bottom, without padding.
struct Image {
  Size size;
  std::vector<std::uint8_t> rgb;

  bool operator==(const Image&) const = default;
};

inline constexpr std::size_t max_image_bytes = 30 << 20;
inline constexpr int max_image_side = 32768;
inline constexpr int max_image_pixels = 8192 * 8192;

/// Reads a PNG, JPEG, WebP, HEIC, AVIF, TIFF, GIF or BMP, told apart by its bytes. The result is upright, in sRGB by
/// whatever the file says of its colours, and has white behind any transparency. Of an animation it is the first frame.
///
/// Throws the request's "invalid_image" for any other format, for a file or profile that is damaged or cut short, and,
/// before decoding it, for one that is beyond the limits or in high dynamic range.
Image decode_image(std::string_view bytes);
/// The first of its checks, for a file that has not been read yet.
void check_image_bytes(std::size_t count);

std::string encode_jpeg(const Image& image);
std::string encode_png(const Image& image);
std::string encode_webp(const Image& image);

}  // namespace backlot
