#include "api/request/fitting.hpp"

#include <algorithm>
#include <cmath>

#include "workers/media/resize.hpp"

namespace backlot {
namespace {

enum class Margin { black, edges };

Image centred(const Image& image, Size size, Margin margin) {
  const auto [width, height] = image.size;
  const int left = (size.width - width) / 2;
  const int top = (size.height - height) / 2;
  Image result{size, std::vector<std::uint8_t>(3L * size.width * size.height)};
  for (int y = 0; y < size.height; ++y) {
    const int row = std::clamp(y - top, 0, height - 1);
    for (int x = 0; x < size.width; ++x) {
      const int column = std::clamp(x - left, 0, width - 1);
      if (margin == Margin::black && (row != y - top || column != x - left)) continue;
      std::copy_n(&image.rgb[3L * (row * width + column)], 3, &result.rgb[3L * (y * size.width + x)]);
    }
  }
  return result;
}

Image contain(const Image& image, Size size) {
  const double scale = std::min(1.0 * size.width / image.size.width, 1.0 * size.height / image.size.height);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * scale))); };
  return centred(stretch(image, {scaled(image.size.width), scaled(image.size.height)}), size, Margin::black);
}

Image fitted(const Image& image, Size size, Fit fit) {
  if (fit == Fit::contain) return contain(image, size);
  return fit == Fit::stretch ? stretch(image, size) : cover(image, size);
}

}  // namespace

Image fit_to_canvas(const Image& image, Size size, Fit fit) {
  return centred(fitted(image, size, fit), canvas_around(size), Margin::edges);
}

}  // namespace backlot
