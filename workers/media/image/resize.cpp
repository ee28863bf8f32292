#include "workers/media/image/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace backlot {
namespace {

constexpr int fraction_bits = 22;
constexpr int one_half = 1 << (fraction_bits - 1);

/// One axis: `from` pixels become `to`, of which the middle `kept` are wanted. Only those are computed, since a thin
/// image must grow enormously to cover a canvas.
struct Axis {
  int from = 0;
  int to = 0;
  int kept = 0;
};

/// What makes one output pixel.
struct Taps {
  int first = 0;
  std::vector<int> weights;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }
double lanczos(double x) { return -3 <= x && x < 3 ? sinc(x) * sinc(x / 3) : 0; }

Taps taps_of(const Axis& axis, int kept_index) {
  const int index = (axis.to - axis.kept) / 2 + kept_index;
  if (axis.from == axis.to) return {index, {1 << fraction_bits}};
  const double scale = static_cast<double>(axis.from) / axis.to;
  const double spread = std::max(scale, 1.0);
  const double centre = (index + 0.5) * scale;
  // NOLINTBEGIN(bugprone-incorrect-roundings): this is how Pillow rounds.
  Taps taps{.first = std::max(0, static_cast<int>(centre - 3 * spread + 0.5))};
  const int end = std::min(axis.from, static_cast<int>(centre + 3 * spread + 0.5));
  // NOLINTEND(bugprone-incorrect-roundings)

  std::vector<double> exact;
  for (int x = taps.first; x < end; ++x) exact.push_back(lanczos((x - centre + 0.5) * (1 / spread)));
  const double sum = std::accumulate(exact.begin(), exact.end(), 0.0);
  for (const double weight : exact) taps.weights.push_back(std::lround(weight / sum * (1 << fraction_bits)));
  return taps;
}

std::uint8_t to_byte(int sum) { return std::clamp(sum >> fraction_bits, 0, 255); }

Image resample_rows(const Image& image, const Axis& axis) {
  std::vector<Taps> columns(axis.kept);
  for (int x = 0; x < axis.kept; ++x) columns[x] = taps_of(axis, x);
  Image result{{axis.kept, image.size.height}, std::vector<std::uint8_t>(3 * axis.kept * image.size.height)};
  std::uint8_t* out = result.rgb.data();
  for (int y = 0; y < image.size.height; ++y) {
    for (const Taps& taps : columns) {
      const std::uint8_t* in = &image.rgb[3 * (y * axis.from + taps.first)];
      int red = one_half, green = one_half, blue = one_half;
      for (const int weight : taps.weights) {
        red += weight * *in++;
        green += weight * *in++;
        blue += weight * *in++;
      }
      for (const int sum : {red, green, blue}) *out++ = to_byte(sum);
    }
  }
  return result;
}

Image resample_columns(const Image& image, const Axis& axis) {
  const int stride = 3 * image.size.width;
  Image result{{image.size.width, axis.kept}, std::vector<std::uint8_t>(stride * axis.kept)};
  std::vector<int> sums;
  for (int y = 0; y < axis.kept; ++y) {
    const Taps taps = taps_of(axis, y);
    const std::uint8_t* in = &image.rgb[taps.first * stride];
    sums.assign(stride, one_half);
    for (const int weight : taps.weights) {
      for (int& sum : sums) sum += weight * *in++;
    }
    std::ranges::transform(sums, &result.rgb[y * stride], to_byte);
  }
  return result;
}

Image resample(const Image& image, Size scaled, Size kept) {
  return resample_columns(resample_rows(image, {image.size.width, scaled.width, kept.width}),
                          {image.size.height, scaled.height, kept.height});
}

}  // namespace

Image stretch(const Image& image, Size size) { return resample(image, size, size); }

Image cover(const Image& image, Size size) {
  const double width = image.size.width;
  const double height = image.size.height;
  const double scale = std::max(size.width / width, size.height / height);
  const Size scaled{std::max(size.width, static_cast<int>(std::nearbyint(width * scale))),
                    std::max(size.height, static_cast<int>(std::nearbyint(height * scale)))};
  return resample(image, scaled, size);
}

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

}  // namespace backlot
