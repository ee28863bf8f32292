#include "workers/media/video/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace backlot {
namespace {

constexpr int cell_side = 16;
// Between frames that are compared. No latent lasts beyond the first, and what sways is back by one of the others.
constexpr std::array<std::size_t, 3> frame_gaps{8, 12, 16};
constexpr Size farthest_motion{16, 6};  // In blocks.

// Each lies between what noise and honest clips measure. docs/deployment.md says which were tried.
constexpr double least_spread = 0.4;
constexpr double least_order = 0.3;
constexpr double least_order_of_a_grid = 0.5;
constexpr double most_seam_contrast = 2.5;
constexpr double least_likeness = 0.4;

/// Of `a` with `b`, which has the same size, moved by so many squares.
double correlation(const BlockMeans& a, const BlockMeans& b, int right, int down) {
  const auto [width, height] = a.size;
  double count = 0, sum_a = 0, sum_b = 0, squares_a = 0, squares_b = 0, products = 0;
  for (int y = std::max(0, down); y < height + std::min(0, down); ++y) {
    for (int x = std::max(0, right); x < width + std::min(0, right); ++x) {
      const double of_a = a.values[y * width + x];
      const double of_b = b.values[(y - down) * width + x - right];
      count += 1;
      sum_a += of_a;
      sum_b += of_b;
      squares_a += of_a * of_a;
      squares_b += of_b * of_b;
      products += of_a * of_b;
    }
  }
  const double variances = (count * squares_a - sum_a * sum_a) * (count * squares_b - sum_b * sum_b);
  return variances > 0 ? (count * products - sum_a * sum_b) / std::sqrt(variances) : 0;
}

/// The cells' median distance from their median, as a share of the RMS distance. It is 0.67 for Gaussian noise, and
/// near 0 for a few things on a plain ground.
double spread_of(std::vector<float> cells) {
  const auto median = [&] {
    const auto middle = cells.begin() + std::ssize(cells) / 2;
    std::ranges::nth_element(cells, middle);
    return *middle;
  };
  const float centre = median();
  for (float& cell : cells) cell = std::abs(cell - centre);
  const double squares = std::inner_product(cells.begin(), cells.end(), cells.begin(), 0.0);
  return squares > 0 ? median() / std::sqrt(squares / static_cast<double>(cells.size())) : 0;
}

/// The steps in luma between cells, as a multiple of those in their middles. H.264's own blocks add to both.
double seam_contrast(Size size, std::span<const std::uint8_t> luma) {
  const auto steps_from = [&](int first) {
    const auto step = [&](int x, int y, int back) {
      const int at = y * size.width + x;
      return std::abs(luma[at] - luma[at - back]);
    };
    double sum = 0, count = 0;
    for (int y = 0; y < size.height; ++y) {
      for (int x = first; x < size.width; x += cell_side, ++count) sum += step(x, y, 1);
    }
    for (int y = first; y < size.height; y += cell_side) {
      for (int x = 0; x < size.width; ++x, ++count) sum += step(x, y, size.width);
    }
    return sum / count;
  };
  return steps_from(cell_side) / std::max(1.0, steps_from(cell_side / 2));
}

/// Whether one shows what the other does, though the camera may have moved.
bool resemble(const BlockMeans& a, const BlockMeans& b) {
  // With less overlap, some shift would match by chance.
  const int across = std::min(farthest_motion.width, a.size.width / 3);
  const int along = std::min(farthest_motion.height, a.size.height / 3);
  for (int down = -along; down <= along; ++down) {
    for (int right = -across; right <= across; ++right) {
      if (correlation(a, b, right, down) >= least_likeness) return true;
    }
  }
  return false;
}

}  // namespace

BlockMeans::BlockMeans(Size picture, std::span<const std::uint8_t> luma, int side)
    : size{(picture.width + side - 1) / side, (picture.height + side - 1) / side} {
  for (int top = 0; top < picture.height; top += side) {
    for (int left = 0; left < picture.width; left += side) {
      const int width = std::min(side, picture.width - left);
      const int height = std::min(side, picture.height - top);
      int sum = 0;
      for (int y = top; y < top + height; ++y) {
        const auto row = luma.subspan(y * picture.width + left, width);
        sum = std::accumulate(row.begin(), row.end(), sum);
      }
      values.push_back(static_cast<float>(sum) / static_cast<float>(width * height));
    }
  }
}

bool BlockMeans::is_flat() const {
  const auto [darkest, brightest] = std::ranges::minmax(values);
  return brightest - darkest <= 8;
}

void NoiseMeter::add(Size size, std::span<const std::uint8_t> luma, const BlockMeans& blocks) {
  if (std::min(size.width, size.height) < least_side) return;
  Frame frame{blocks};
  if (const BlockMeans cells{size, luma, cell_side}; !blocks.is_flat() && spread_of(cells.values) >= least_spread) {
    const double order = (correlation(cells, cells, 2, 0) + correlation(cells, cells, 0, 2)) / 2;
    // A mosaic whose seams show is noise even if it lasts.
    const bool is_grid = order < least_order_of_a_grid && seam_contrast(size, luma) > most_seam_contrast;
    frame.is_suspect = !is_grid && order < least_order;
    noise_frames_ += is_grid || frame.is_suspect;
  }

  // A frame beside a cut has its like on one side only.
  for (const std::size_t gap : frame_gaps) {
    if (gap > recent_.size()) break;
    Frame& earlier = recent_[recent_.size() - gap];
    if ((!earlier.is_suspect && !frame.is_suspect) || !resemble(earlier.blocks, blocks)) continue;
    noise_frames_ -= earlier.is_suspect + frame.is_suspect;
    earlier.is_suspect = frame.is_suspect = false;
  }
  if (recent_.size() == frame_gaps.back()) recent_.pop_front();
  recent_.push_back(std::move(frame));
}

}  // namespace backlot
