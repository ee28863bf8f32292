#pragma once

#include "workers/media/image/image.hpp"

namespace backlot::codecs {

/// The samples of one pixel: red, green and blue or else four inks, and then any alpha.
struct PixelLayout {
  bool is_cmyk = false;  ///< 0 is no ink.
  bool has_alpha = false;
  bool is_deep = false;  ///< Each sample has 16 bits, in the machine's order, and not 8.

  int colours() const { return is_cmyk ? 4 : 3; }
  int sample_bytes() const { return is_deep ? 2 : 1; }
  int bytes() const { return (colours() + (has_alpha ? 1 : 0)) * sample_bytes(); }

  /// The highest 8 bits of a sample.
  int sample(const std::uint8_t* pixel, int index) const { return pixel[is_deep ? 2 * index + 1 : index]; }
  static int deep_sample(const std::uint8_t* pixel, int index) { return pixel[2 * index + 1] << 8 | pixel[2 * index]; }
};

/// Pixels as a file stores them.
struct Raster {
  Size size;
  PixelLayout layout;
  std::vector<std::uint8_t> pixels;
  bool is_premultiplied = false;  ///< Only with 8 bits.
  std::string profile;            ///< ICC. Empty means sRGB.
  int orientation = 1;            ///< From 1 to 8, as EXIF counts.

  /// All zeros. Refuses a size that is beyond the limits.
  static Raster blank(std::int64_t width, std::int64_t height, PixelLayout layout);

  std::size_t stride() const { return static_cast<std::size_t>(size.width) * layout.bytes(); }
  std::uint8_t* row(int y) { return pixels.data() + y * stride(); }
};

/// In sRGB, with white behind any transparency, and upright.
Image to_image(Raster raster);

void check_size(std::int64_t width, std::int64_t height);
[[noreturn]] void refuse_image(std::string message);
[[noreturn]] void refuse_damaged(std::string_view format, std::string_view reason);

/// The unsigned number in `width` bytes at `at`, or 0 if they are not all there.
std::size_t big_endian(std::string_view bytes, std::size_t at, std::size_t width);
std::size_t little_endian(std::string_view bytes, std::size_t at, std::size_t width);

}  // namespace backlot::codecs
