#include "workers/models/h3/video_encoder.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/reflection_pad2d.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/layout.hpp"
#include "workers/tensor/causal_convolution.hpp"
#include "workers/tensor/stitch.hpp"

namespace backlot::h3 {
namespace {

constexpr int latent_pixels = 16;

/// A video is encoded in chunks of so many frames, which know nothing of each other, and a short one at its end.
constexpr int chunk_frames = 17;
constexpr int last_chunk_frames = 5;

/// The reference samples every input's latents with this seed, whatever the request's.
constexpr int sampling_seed = 42;

/// The tiles along an axis of pixels, in latents.
tensor::Tiling latent_tiling(std::int64_t pixels) {
  tensor::Tiling tiling{tile_starts(static_cast<int>(pixels)),
                        std::min(static_cast<int>(pixels), tile_pixels) / latent_pixels};
  for (int& start : tiling.starts) start /= latent_pixels;
  return tiling;
}

Tensor by_channel(at::ArrayRef<float> values, at::Device device) {
  return at::tensor(values).to(device).view({-1, 1, 1});
}

}  // namespace

VideoEncoder::VideoEncoder(const tensor::Weights& weights, const VideoConfig& config, const tensor::Group& group,
                           For use)
    : config_{config}, group_{&group} {
  const auto convolution = [&](const tensor::Weights& from, std::int64_t in, std::int64_t out, std::int64_t taps = 3) {
    const Tensor weight = from.read("weight", {out, in, taps, taps, taps});
    return Convolution{from.place(use == For::videos && taps > 1 ? weight : weight.select(2, -1)),
                       from.load("bias", {out})};
  };
  const auto unit = [&](const tensor::Weights& from, const std::string& name, std::int64_t in, std::int64_t out) {
    const tensor::Weights norm = from / ("norm" + name);
    return Unit{norm.load("weight", {in}), norm.load("bias", {in}), convolution(from / ("conv" + name), in, out)};
  };

  const tensor::Weights encoder = weights / "encoder";
  std::int64_t width = config.encoder.widths.front();
  in_ = convolution(encoder / "conv_in", 3, width);
  for (int level = 0; level < std::ssize(config.encoder.widths); ++level) {
    const tensor::Weights down = encoder / "down_blocks" / level;
    const std::int64_t out = config.encoder.widths[level];
    for (int index = 0; index < config.encoder.blocks_per_level; ++index, width = out) {
      const tensor::Weights block = down / "resnets" / index;
      blocks_.push_back({unit(block, "1", width, out), unit(block, "2", out, out)});
      if (width != out) blocks_.back().shortcut = convolution(block / "conv_shortcut", width, out, 1);
    }
    if (const std::int64_t stride = config.encoder.strides[level]; stride > 1) {
      Convolution& downsample = blocks_.back().downsample.emplace(convolution(down / "downsamplers.0.conv", out, out));
      downsample.stride = stride;
      if (use == For::videos) downsample.time_stride = config.encoder.time_strides.at(level);
    }
  }
  const std::int64_t moments = 2 * config.latents.channels();
  out_ = unit(encoder, "_out", width, moments);
  quant_ = convolution(weights / "quant_conv", moments, moments, 1);
}

// With a stride, only the right and the bottom are padded.
Tensor VideoEncoder::Convolution::operator()(const Tensor& x) const {
  if (weight.size(3) == 1) return at::conv2d(x, weight, bias);
  const std::int64_t before = stride == 1 ? 1 : 0;
  const Tensor padded = at::reflection_pad2d(x, {before, 1, before, 1});
  if (weight.dim() == 4) return at::conv2d(padded, weight, bias, {stride, stride});
  return tensor::causal_convolution(padded, weight, {time_stride, stride}).add_(bias.view({-1, 1, 1}));
}

Tensor VideoEncoder::apply(const Unit& unit, const Tensor& x) const {
  const EncoderConfig& sizes = config_.encoder;
  return unit.convolution(at::silu(at::group_norm(x, sizes.groups, unit.norm_weight, unit.norm_bias, sizes.epsilon)));
}

Tensor VideoEncoder::encode_tile(const Tensor& pixels) const {
  Tensor x = in_(pixels.contiguous());
  for (const Block& block : blocks_) {
    x = apply(block.second, apply(block.first, x)).add_(block.shortcut ? (*block.shortcut)(x) : x);
    if (block.downsample) x = (*block.downsample)(x);
  }
  return quant_(apply(out_, x));
}

// One tile at a time, so that the group's size changes no bit. A rank that has run out of tiles repeats the last one:
// that costs no time, and lets a warm-up of one tile reach every rank.
Tensor VideoEncoder::encode(const Tensor& pixels) const {
  const tensor::Tiling rows = latent_tiling(pixels.size(2));
  const tensor::Tiling columns = latent_tiling(pixels.size(3));
  std::vector<Tensor> tiles;
  for (const int top : rows.starts) {
    for (const int left : columns.starts) {
      tiles.push_back(pixels.narrow(2, top * latent_pixels, rows.size * latent_pixels)
                          .narrow(3, left * latent_pixels, columns.size * latent_pixels));
    }
  }
  const auto count = std::ssize(tiles);
  const std::int64_t each = (count + group_->size() - 1) / group_->size();
  std::vector<Tensor> mine(each);
  for (std::int64_t index = 0; index < each; ++index) {
    mine[index] = encode_tile(tiles[std::min(group_->rank() * each + index, count - 1)]);
  }
  const Tensor all = group_->all_gather(at::stack(mine), [&](int) { return each; }).narrow(0, 0, count);
  return stitch(all.unflatten(0, {rows.count(), columns.count()}), rows, columns);
}

Tensor VideoEncoder::operator()(const Tensor& frames) const {
  const at::Device device = group_->device();
  const std::int64_t count = frames.size(0);
  const std::int64_t used = count == 1 ? 1 : count - (count - last_chunk_frames) % chunk_frames;
  std::vector<Tensor> chunks;
  for (const Tensor& chunk : frames.narrow(0, 0, used).split(chunk_frames)) {
    const Tensor rgb = chunk.to(device).to(at::kFloat) / 255;
    chunks.push_back(encode((rgb - by_channel(pixel_mean, device)) / by_channel(pixel_deviation, device)));
  }
  const auto moments = at::cat(chunks).chunk(2, 1);

  const Tensor noise =
      at::randn(moments[0].transpose(0, 1).sizes(), at::detail::createCPUGenerator(sampling_seed)).transpose(0, 1);
  const Tensor sample = moments[0] + (moments[1].clamp(-30, 20) / 2).exp() * noise.to(device);
  const Tensor rounded = sample.to(at::kHalf).to(at::kFloat);  // As the reference does, in every precision.
  return ((rounded - by_channel(config_.latents.mean, device)) / by_channel(config_.latents.deviation, device))
      .transpose(0, 1);
}

}  // namespace backlot::h3
