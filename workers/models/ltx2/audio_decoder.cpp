#include "workers/models/ltx2/audio_decoder.hpp"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/silu.h>

namespace backlot::ltx2 {

AudioDecoder::AudioDecoder(const tensor::Weights& weights, const AudioConfig& config)
    : channels_{config.channels}, scale_{LatentScale::load(weights, config.channels * config.mel_bins / 4)} {
  const tensor::Weights decoder = weights / "decoder";
  const auto convolution = [](const tensor::Weights& layer, std::int64_t in, std::int64_t out, std::int64_t size = 3) {
    return Convolution{layer.load("conv.weight", {out, in, size, size}), layer.load("conv.bias", {out})};
  };
  std::int64_t width = config.widths.back();
  const auto block = [&](const tensor::Weights& of, std::int64_t out) {
    const std::int64_t in = std::exchange(width, out);
    return Block{convolution(of / "conv1", in, out), convolution(of / "conv2", out, out),
                 in == out ? Convolution{} : convolution(of / "nin_shortcut", in, out, 1)};
  };

  first_ = convolution(decoder / "conv_in", config.channels, width);
  levels_.push_back({{block(decoder / "mid.block_1", width), block(decoder / "mid.block_2", width)}});
  for (std::int64_t index = std::ssize(config.widths) - 1; index >= 0; --index) {
    const tensor::Weights up = decoder / "up" / index;
    Level& level = levels_.emplace_back();
    for (int number = 0; number < config.resnets; ++number)
      level.blocks.push_back(block(up / "block" / number, config.widths[index]));
    if (index > 0) level.enlarging = convolution(up / "upsample.conv", width, width);
  }
  last_ = convolution(decoder / "conv_out", width, 2);
}

Tensor AudioDecoder::Convolution::operator()(const Tensor& x) const {
  const std::int64_t reach = weight.size(2) / 2;
  return at::conv2d(at::constant_pad_nd(x, {reach, reach, 2 * reach, 0}), weight, bias);
}

Tensor AudioDecoder::operator()(const Tensor& rows) const {
  const auto activated = [](const Tensor& x) {
    return at::silu(x * (x.square().mean(0, /*keepdim=*/true) + 1e-6).rsqrt());
  };
  Tensor x = first_(scale_.raw(rows).unflatten(1, {channels_, -1}).transpose(0, 1));
  for (const auto& [blocks, enlarging] : levels_) {
    for (const auto& [first, second, bypass] : blocks)
      x = second(activated(first(activated(x)))) + (bypass.weight.defined() ? bypass(x) : x);
    if (enlarging.weight.defined()) x = enlarging(x.repeat_interleave(2, 1).repeat_interleave(2, 2)).slice(1, 1);
  }
  return last_(activated(x));
}

}  // namespace backlot::ltx2
