#include "workers/media/video/probe.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "workers/media/video/loudness.hpp"
#include "workers/media/video/noise.hpp"

namespace backlot {
namespace {

constexpr int block_side = 8;
constexpr float brightest_black = 16 + 8;
constexpr float least_change = 4;

}  // namespace

ClipMeasures measure_clip(const std::filesystem::path& path) {
  ClipMeasures measures;
  std::vector<float> still_picture;
  int still_frames = 0;
  NoiseMeter noise;
  const auto on_frame = [&](Size size, std::span<const std::uint8_t> pixels) {
    BlockMeans blocks{size, pixels, block_side};
    noise.add(size, pixels, blocks);
    std::vector<float>& picture = blocks.values;
    const bool is_black = std::ranges::max(picture) <= brightest_black;
    measures.black_frames += is_black;
    measures.blank_frames += !is_black && blocks.is_flat();
    if (!std::ranges::equal(picture, still_picture, [](float a, float b) { return std::abs(a - b) <= least_change; })) {
      still_picture = std::move(picture);
      still_frames = 0;
    }
    measures.longest_still = std::max(measures.longest_still, ++still_frames);
  };

  LoudnessMeter meter;
  measures.contents = read_clip(path, {on_frame, [&](auto samples) { meter.add_interleaved(samples); }});
  measures.loudness = meter.level();
  measures.noise_frames = noise.noise_frames();
  return measures;
}

}  // namespace backlot
