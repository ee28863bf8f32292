#include "workers/media/image/raster.hpp"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/media/image/colour.hpp"

namespace backlot::codecs {
namespace {

static_assert(std::endian::native == std::endian::little, "PixelLayout::sample() takes the second byte for the higher");

void unmultiply(Raster& raster) {
  const int colours = raster.layout.colours();
  for (auto pixel = raster.pixels.begin(); pixel != raster.pixels.end(); pixel += colours + 1) {
    const int alpha = std::max<int>(pixel[colours], 1);
    for (int i = 0; i < colours; ++i) pixel[i] = std::min(255, (pixel[i] * 255 + alpha / 2) / alpha);
  }
}

/// In place, since a picture can take hundreds of megabytes.
Image in_srgb_on_white(Raster raster) {
  const PixelLayout layout = raster.layout;
  if (raster.is_premultiplied && layout.has_alpha) unmultiply(raster);
  const RowConverter convert = converter_to_srgb(raster);
  std::vector<std::uint8_t> row(3 * raster.size.width);
  auto out = raster.pixels.begin();
  for (int y = 0; y < raster.size.height; ++y) {
    const std::uint8_t* pixel = raster.row(y);
    convert(pixel, row);
    for (std::size_t at = 0; layout.has_alpha && at < row.size(); at += 3, pixel += layout.bytes()) {
      const int alpha = layout.sample(pixel, layout.colours());
      if (alpha == 255) continue;
      for (std::uint8_t& value : std::span{row}.subspan(at, 3))
        value = (value * alpha + 255 * (255 - alpha) + 127) / 255;
    }
    out = std::ranges::copy(row, out).out;
  }
  raster.pixels.erase(out, raster.pixels.end());
  return {raster.size, std::move(raster.pixels)};
}

Image upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height] = stored.size;
  Image image{transposed ? Size{height, width} : stored.size, std::vector<std::uint8_t>(stored.rgb.size())};
  std::uint8_t* out = image.rgb.data();
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = 0; x < image.size.width; ++x) {
      int column = transposed ? y : x;
      int row = transposed ? x : y;
      if (from_right) column = width - 1 - column;
      if (from_bottom) row = height - 1 - row;
      out = std::copy_n(&stored.rgb[3 * (row * width + column)], 3, out);
    }
  }
  return image;
}

}  // namespace

Raster Raster::blank(std::int64_t width, std::int64_t height, PixelLayout layout) {
  check_size(width, height);
  Raster raster{.size = {static_cast<int>(width), static_cast<int>(height)}, .layout = layout};
  raster.pixels.resize(raster.stride() * height);
  return raster;
}

Image to_image(Raster raster) {
  const int orientation = raster.orientation;
  return upright(in_srgb_on_white(std::move(raster)), orientation >= 1 && orientation <= 8 ? orientation : 1);
}

void check_size(std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) refuse_image("the image is damaged or cut short (it has no pixels); save it again");
  if (width > max_image_side || height > max_image_side || width * height > max_image_pixels) {
    refuse_image(fmt::format("the image is {}x{}; shrink it to at most {} megapixels, and {} pixels a side", width,
                             height, max_image_pixels / 1'000'000, max_image_side));
  }
}

void refuse_image(std::string message) { throw Failure{Blame::request, errc::invalid_image, std::move(message)}; }

void refuse_damaged(std::string_view format, std::string_view reason) {
  refuse_image(fmt::format("the {} image is damaged or cut short ({}); save it again", format, reason));
}

std::size_t big_endian(std::string_view bytes, std::size_t at, std::size_t width) {
  if (at > bytes.size() || width > bytes.size() - at) return 0;
  std::size_t value = 0;
  for (const char byte : bytes.substr(at, width)) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

std::size_t little_endian(std::string_view bytes, std::size_t at, std::size_t width) {
  const std::size_t reversed = big_endian(bytes, at, width);
  std::size_t value = 0;
  for (std::size_t i = 0; i < width; ++i) value = value << 8 | (reversed >> 8 * i & 0xFF);
  return value;
}

}  // namespace backlot::codecs
