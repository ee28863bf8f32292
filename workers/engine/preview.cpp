#include "workers/engine/preview.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/pixel_unshuffle.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/upsample_trilinear3d.h>
#include <ATen/ops/zeros_like.h>

namespace backlot::tensor {
namespace {

constexpr int preview_reduction = 8;
constexpr int max_preview_side = 256;
constexpr int max_preview_frames = 48;

struct FitEffort {
  std::int64_t side = 0;  ///< Of each random clip, in latents.
  std::int64_t latents = 0;
  int steps = 0;
};

FitEffort effort_for(at::Device device, bool random_weights) {
  if (device.is_cuda()) return {16, 16'000, 800};
  return random_weights ? FitEffort{4, 1, 8} : FitEffort{8, 12'000, 800};
}

/// Half of the variance is shared with the neighbours, as in a real clip. From white noise alone the colours come out
/// pale, since a decoder also reads a latent's neighbours.
Tensor lifelike_noise(const PreviewedDecoder& decoder, std::int64_t side, const at::Generator& generator) {
  const Tensor smooth = at::upsample_trilinear3d(at::randn({1, decoder.channels, 2, side / 4, side / 4}, generator),
                                                 {decoder.sample_frames, side, side}, /*align_corners=*/false)[0];
  return ((smooth / smooth.std() + at::randn(smooth.sizes(), generator)) * std::sqrt(0.5)).movedim(0, 3).contiguous();
}

/// Rows of a latent and then its pixels, shuffled.
Tensor examples_of(const PreviewedDecoder& decoder, at::Device device, const FitEffort& effort,
                   const at::Generator& generator) {
  std::vector<Tensor> clips;
  std::int64_t count = 0;
  while (count < effort.latents) {
    const Tensor latents = lifelike_noise(decoder, effort.side, generator).to(device);
    const Tensor pictures = at::avg_pool2d(decoder.decode(latents).nan_to_num(0).clamp(0, 1), preview_reduction);
    const Tensor pixels = at::pixel_unshuffle(pictures, decoder.cell_pixels / preview_reduction).movedim(1, 3);
    clips.push_back(at::cat({latents.slice(0, -pixels.size(0)), pixels}, 3).flatten(0, 2));
    count += clips.back().size(0);
  }
  return at::cat(clips).index_select(0, at::randperm(count, generator, at::kLong).to(device));
}

Tensor through_layer(const Tensor& layer, const Tensor& x) { return at::addmm(layer[-1], x, layer.slice(0, 0, -1)); }

/// Views of the layers that lie end to end in `values`, between activations of these widths.
std::vector<Tensor> layers_in(const Tensor& values, const std::vector<std::int64_t>& widths) {
  std::vector<Tensor> layers;
  std::int64_t taken = 0;
  for (std::size_t index = 0; index + 1 < widths.size(); ++index) {
    layers.push_back(values.narrow(0, taken, (widths[index] + 1) * widths[index + 1]).view({-1, widths[index + 1]}));
    taken += layers.back().numel();
  }
  return layers;
}

/// Of Huber's loss, up to a factor. The mean of squares would spread each rare bright pixel into a haze.
void find_gradients(const std::vector<Tensor>& layers, const Tensor& batch, std::vector<Tensor>& gradients) {
  const std::int64_t channels = layers.front().size(0) - 1;
  std::vector<Tensor> inputs{batch.slice(1, 0, channels)};
  std::vector<Tensor> sums;
  for (const Tensor& layer : layers) {
    if (!sums.empty()) inputs.push_back(at::silu(sums.back()));
    sums.push_back(through_layer(layer, inputs.back()));
  }
  Tensor error = (sums.back() - batch.slice(1, channels)).clamp_(-0.05, 0.05);
  for (std::size_t index = layers.size(); index-- > 0;) {
    Tensor of_weights = gradients[index].slice(0, 0, -1);
    Tensor of_bias = gradients[index][-1];
    at::mm_out(of_weights, inputs[index].t(), error);
    at::sum_out(of_bias, error, 0);
    if (index > 0) error = at::silu_backward(error.mm(layers[index].slice(0, 0, -1).t()), sums[index - 1]);
  }
}

/// With AdamW. Its strong decay makes the network ignore the channels that the decoder does.
std::vector<Tensor> fitted_layers(const Tensor& examples, std::int64_t channels, int steps,
                                  const at::Generator& generator) {
  constexpr double top_rate = 0.01;
  constexpr double decay = 0.3;
  constexpr std::int64_t batch_rows = 256;
  const std::int64_t hidden = std::max<std::int64_t>(64, channels);
  const std::vector widths{channels, hidden, hidden, examples.size(1) - channels};
  const std::int64_t count = (channels + 1) * hidden + (hidden + 1) * (hidden + widths.back());

  const Tensor values = at::randn({count}, generator).to(examples.device());
  const Tensor gradient = at::zeros_like(values);
  const Tensor mean = at::zeros_like(values);
  const Tensor mean_square = at::zeros_like(values);
  std::vector<Tensor> layers = layers_in(values, widths);
  std::vector<Tensor> gradients = layers_in(gradient, widths);
  for (const Tensor& layer : layers) layer.div_(std::sqrt(3.0 * static_cast<double>(layer.size(0))));

  const std::vector<Tensor> batches = examples.tensor_split((examples.size(0) + batch_rows - 1) / batch_rows);
  for (int step = 0; step < steps; ++step) {
    find_gradients(layers, batches[step % batches.size()], gradients);
    mean.lerp_(gradient, 0.1);
    mean_square.lerp_(gradient.square(), 0.01);
    const double rate = top_rate * std::min(1.0, 2.0 * (steps - step) / steps);
    const double unbiased = std::sqrt(1 - std::pow(0.99, step + 1)) / (1 - std::pow(0.9, step + 1));
    values.mul_(1 - rate * decay).addcdiv_(mean, mean_square.sqrt().add_(1e-8), -rate * unbiased);
  }
  return layers;
}

/// The part of `axis` that holds the middle `part` of the `whole`.
Tensor middle_of(const Tensor& pictures, int axis, int part, int whole) {
  const std::int64_t margin = pictures.size(axis) * (whole - part) / whole / 2;
  return pictures.slice(axis, margin, pictures.size(axis) - margin);
}

}  // namespace

Previewer::Previewer(const PreviewedDecoder& decoder, at::Device device, bool random_weights)
    : side_{decoder.cell_pixels / preview_reduction},
      cell_frames_{decoder.cell_frames},
      latent_near_{decoder.latent_near} {
  const at::Generator generator = at::detail::createCPUGenerator(0);
  const FitEffort effort = effort_for(device, random_weights);
  layers_ = fitted_layers(examples_of(decoder, device, effort, generator), decoder.channels, effort.steps, generator);
}

Tensor Previewer::operator()(const Tensor& latents, const ClipSpec& spec) const {
  const int count = std::min(max_preview_frames, (spec.frames + cell_frames_ - 1) / cell_frames_);
  std::vector<Tensor> moments;
  for (int index = 0; index < count; ++index) {
    const std::int64_t nearest = latent_near_((2 * index + 1) * spec.frames / (2 * count));
    moments.push_back(latents[std::min(nearest, latents.size(0) - 1)]);
  }
  Tensor x = at::stack(moments).flatten(0, 2);
  for (const Tensor& layer : layers_) x = through_layer(layer, &layer == &layers_.front() ? x : at::silu_(x));
  x = at::pixel_shuffle(x.view({count, latents.size(1), latents.size(2), -1}).movedim(3, 1), side_);
  // Latents that are drawn alone leave a fine grid, which the mean of four pixels removes.
  x = at::avg_pool2d(x, 2, 1, 1, /*ceil_mode=*/false, /*count_include_pad=*/false);

  const auto [width, height] = spec.size;
  x = middle_of(middle_of(x, 2, height, spec.canvas().height), 3, width, spec.canvas().width);
  const double scale = std::min(1.0 / preview_reduction, 1.0 * max_preview_side / std::max(width, height));
  const auto scaled = [&](int side) { return std::max<std::int64_t>(1, std::lround(side * scale)); };
  x = at::_upsample_bilinear2d_aa(x.contiguous(), {scaled(height), scaled(width)}, /*align_corners=*/false);
  return x.nan_to_num_(0, 0, 0).clamp_(0, 1).mul_(255).round_().to(at::kByte).movedim(1, 3).contiguous();
}

}  // namespace backlot::tensor
