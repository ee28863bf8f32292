#include "workers/media/video/probe.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "workers/media/video/loudness.hpp"

namespace backlot {
namespace {

constexpr int block_side = 8;
constexpr float brightest_black = 16 + 8;
constexpr float least_change = 4;

std::vector<float> block_means(Size size, std::span<const std::uint8_t> luma) {
  std::vector<float> means;
  for (int top = 0; top < size.height; top += block_side) {
    for (int left = 0; left < size.width; left += block_side) {
      const int width = std::min(block_side, size.width - left);
      const int height = std::min(block_side, size.height - top);
      int sum = 0;
      for (int y = top; y < top + height; ++y) {
        const auto row = luma.subspan(y * size.width + left, width);
        sum = std::accumulate(row.begin(), row.end(), sum);
      }
      means.push_back(static_cast<float>(sum) / static_cast<float>(width * height));
    }
  }
  return means;
}

}  // namespace

ClipMeasures measure_clip(const std::filesystem::path& path) {
  ClipMeasures measures;
  std::vector<float> still_picture;
  int still_frames = 0;
  const auto on_frame = [&](Size size, std::span<const std::uint8_t> pixels) {
    std::vector<float> picture = block_means(size, pixels);
    measures.black_frames += std::ranges::max(picture) <= brightest_black;
    if (!std::ranges::equal(picture, still_picture, [](float a, float b) { return std::abs(a - b) <= least_change; })) {
      still_picture = std::move(picture);
      still_frames = 0;
    }
    measures.longest_still = std::max(measures.longest_still, ++still_frames);
  };

  LoudnessMeter meter;
  measures.contents = read_clip(path, {on_frame, [&](auto samples) { meter.add_interleaved(samples); }});
  measures.loudness = meter.level();
  return measures;
}

}  // namespace backlot
