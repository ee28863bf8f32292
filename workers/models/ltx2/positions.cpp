#include "workers/models/ltx2/positions.hpp"

#include <numbers>

#include <ATen/ops/arange.h>
#include <ATen/ops/cartesian_prod.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/tensor.h>

namespace backlot::ltx2 {
namespace {

Tensor middles(const Tensor& edges) { return (edges.slice(0, 0, -1) + edges.slice(0, 1)) / 2; }

/// The first cell is one unit long, and each later one `size`.
Tensor causal_edges(std::int64_t cells, int size) {
  return (at::arange(cells + 1, at::kFloat) * size - (size - 1)).clamp_min_(0);
}

}  // namespace

Tensor video_positions(const LatentShape& shape, int fps, int lead_frames) {
  const auto pixels = [](int cells) { return middles(at::arange(cells + 1, at::kFloat) * cell_pixels); };
  const Tensor seconds = causal_edges(shape.frames, cell_frames) / fps + static_cast<double>(lead_frames) / fps;
  return at::cartesian_prod({middles(seconds), pixels(shape.height), pixels(shape.width)});
}

Tensor audio_positions(std::int64_t rows) { return middles(causal_edges(rows, 4) * 160 / 16000).unsqueeze(1); }

// The fastest angle moves by 0.001 with a position's last bit, so each step rounds as the reference's does. The
// division is the host's, since a GPU multiplies by a reciprocal.
Tensor angles_at(const Tensor& positions, const std::vector<double>& spans, std::int64_t width, double theta,
                 at::Device device) {
  const std::int64_t count = width / (2 * std::ssize(spans));
  const Tensor frequencies =
      (at::pow(theta, at::linspace(0, 1, count, at::kDouble)) * std::numbers::pi / 2).to(at::kFloat);
  const Tensor centred = positions / at::tensor(spans).to(at::kFloat) * 2 - 1;
  const Tensor angles = (centred.to(device).unsqueeze(1) * frequencies.to(device).unsqueeze(1)).flatten(1);
  const Tensor within_a_turn =
      angles.to(at::kDouble).add_(std::numbers::pi).remainder_(2 * std::numbers::pi).sub_(std::numbers::pi);
  return at::constant_pad_nd(within_a_turn.to(at::kFloat), {width / 2 - angles.size(1), 0});
}

}  // namespace backlot::ltx2
