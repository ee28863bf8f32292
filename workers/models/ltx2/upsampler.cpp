#include "workers/models/ltx2/upsampler.hpp"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/var_mean.h>

namespace backlot::ltx2 {

Upsampler::Upsampler(const tensor::Weights& weights, const UpsamplerConfig& config, std::int64_t channels)
    : type_{weights.type()} {
  const std::int64_t width = config.width;
  const auto vector = [](const tensor::Weights& of, const char* name, std::int64_t size) {
    return of.as(at::kFloat).load(name, {size});
  };
  const auto plain = [&](const tensor::Weights& layer, std::int64_t in, std::int64_t out) {
    return Layer{tensor::VoxelKernel::of(layer.load("weight", {out, in, 3, 3, 3})), vector(layer, "bias", out)};
  };
  const auto normed = [&](const tensor::Weights& convolution, const tensor::Weights& norm, std::int64_t in) {
    Layer layer = plain(convolution, in, width);
    layer.norm_weight = vector(norm, "weight", width);
    layer.norm_bias = vector(norm, "bias", width);
    return layer;
  };
  const auto blocks = [&](const char* name) {
    Blocks all;
    for (int index = 0; index < config.blocks; ++index) {
      const tensor::Weights block = weights / name / index;
      Layer first = normed(block / "conv1", block / "norm1", width);
      all.emplace_back(std::move(first), normed(block / "conv2", block / "norm2", width));
    }
    return all;
  };
  const tensor::Weights enlarging = weights / (config.rational ? "upsampler.conv" : "upsampler.0");

  first_ = normed(weights / "initial_conv", weights / "initial_norm", channels);
  before_ = blocks("res_blocks");
  enlarging_ = {tensor::VoxelKernel::of(enlarging.load("weight", {4 * width, width, 3, 3}).unsqueeze(2)),
                vector(enlarging, "bias", 4 * width)};
  after_ = blocks("post_upsample_res_blocks");
  last_ = plain(weights / "final_conv", width, channels);
}

Tensor Upsampler::operator()(const Tensor& latents) const {
  const Tensor small = through(before_, at::silu(through(first_, latents)));
  const Tensor large = at::pixel_shuffle(through(enlarging_, small).movedim(3, 1), 2).movedim(1, 3).contiguous();
  return through(last_, through(after_, large));
}

Tensor Upsampler::through(const Layer& layer, const Tensor& x) const {
  constexpr std::int64_t groups = 32;
  constexpr double epsilon = 1e-5;
  Tensor y =
      tensor::convolve_voxels(x.to(type_), layer.kernel, {layer.kernel.weight.size(2) / 2, 1, 1}).values + layer.bias;
  if (!layer.norm_weight.defined()) return y;

  // From each channel's moments, which a GPU finds much faster than those of a group's scattered values.
  const auto [variances, means] = at::var_mean(y.flatten(0, 2), at::IntArrayRef{0}, /*unbiased=*/false);
  const auto by_group = [](const Tensor& channels) { return channels.view({groups, -1}); };
  const Tensor mean = by_group(means).mean(1, /*keepdim=*/true);
  const Tensor variance = (by_group(variances) + (by_group(means) - mean).square()).mean(1, /*keepdim=*/true);
  const Tensor scale = by_group(layer.norm_weight) * (variance + epsilon).rsqrt();
  return at::addcmul((by_group(layer.norm_bias) - mean * scale).flatten(), y, scale.flatten());
}

Tensor Upsampler::through(const Blocks& blocks, Tensor x) const {
  for (const auto& [first, second] : blocks) {
    Tensor inner = through(first, x);
    x = at::silu(through(second, at::silu_(inner)).add_(x));
  }
  return x;
}

}  // namespace backlot::ltx2
