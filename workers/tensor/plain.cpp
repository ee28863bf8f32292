#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/replication_pad1d.h>
#include <ATen/ops/silu.h>

#include "workers/tensor/bt709.hpp"
#include "workers/tensor/ops.hpp"
#include "workers/tensor/stitch.hpp"

namespace backlot::tensor::plain {
namespace {

Tensor wide(const Tensor& x) { return x.to(at::kFloat); }

Tensor by_row(const Tensor& table, const Tensor& classes) {
  return classes.defined() ? wide(table).index_select(0, classes) : wide(table);
}

/// In place, on float32.
void normalise(const Tensor& x, const Tensor& weight, double epsilon) {
  x.mul_((x * x).mean(-1, /*keepdim=*/true).add_(epsilon).rsqrt_());
  if (weight.defined()) x.mul_(weight);
}

/// [frames, RGB, y, x]
Tensor stitch(const TileFrames& source, const Tiling& rows, const Tiling& columns) {
  const Tensor tiles = wide(source.tiles.permute({0, 1, 5, 4, 2, 6, 3, 7})
                                .reshape({rows.count(), columns.count(), -1, 3, rows.size, columns.size})
                                .narrow(2, source.frames.first, source.frames.count));
  return tensor::stitch(tiles, rows, columns);
}

}  // namespace

void gated_residual(const Tensor& x, const Update& update, const Tensor& classes) {
  x.add_(update.gate.defined() ? by_row(update.gate, classes) * update.branch : update.branch);
}

Tensor norm_modulate(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type) {
  if (update.branch.defined()) plain::gated_residual(x, update, classes);
  const Tensor y = x.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  normalise(y, norm.weight, norm.epsilon);
  if (modulation.scale.defined()) {
    y.mul_(by_row(wide(modulation.scale) + 1, classes)).add_(by_row(modulation.shift, classes));
  }
  return y.to(type);
}

Tensor swiglu(const Tensor& x) {
  const auto halves = wide(x).chunk(2, -1);
  return at::silu(halves[1]).mul_(halves[0]).to(x.scalar_type());
}

Tensor activated(const Tensor& x, Activation activation) {
  if (activation == Activation::swiglu) return plain::swiglu(x);
  return activation == Activation::gelu ? at::gelu(x, "tanh") : x;
}

Tensor qk_norm_rotate(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation) {
  const Tensor x = wide(qkv);
  normalise(x.narrow(2, 0, norm.query_heads), norm.query_weight, norm.epsilon);
  normalise(x.narrow(2, norm.query_heads, norm.key_heads), norm.key_weight, norm.epsilon);
  if (rotation.cos.defined()) {
    const std::int64_t period = rotation.cos.size(0);
    const std::int64_t m = rotation.cos.size(1);
    const Tensor cos = rotation.cos.view({period, 1, 1, m});
    const Tensor sin = rotation.sin.view({period, 1, 1, m});
    const Tensor qk = x.narrow(2, 0, norm.query_heads + norm.key_heads).unflatten(0, {-1, period});
    const Tensor first = qk.narrow(-1, 0, m);
    const Tensor second = qk.narrow(-1, m, m);
    const Tensor turned = (first * cos).addcmul_(second, sin, -1);
    second.mul_(cos).addcmul_(first, sin);
    first.copy_(turned);
  }
  return x.to(qkv.scalar_type()).transpose(0, 1).contiguous();
}

Tensor snake(const Tensor& x, const Snake& with) {
  const Tensor each_alone = at::replication_pad1d(x.reshape({-1, 1, x.size(2)}), {5, 5});
  const Tensor doubled = 2 * at::conv_transpose1d(each_alone, with.up_filter.view({1, 1, -1}), {}, 2).slice(2, 15, -15);
  const Tensor u = doubled.view({x.size(0), x.size(1), -1});
  const Tensor y = u + (u * with.frequency.unsqueeze(1)).sin().square() * with.amplitude.unsqueeze(1);
  const Tensor padded = at::replication_pad1d(y.view_as(doubled), {5, 6});
  return at::conv1d(padded, with.down_filter.view({1, 1, -1}), {}, 2).view_as(x);
}

Tensor convolve(const Tensor& x, const Convolution& with) {
  return at::conv1d(x, with.weight, with.bias, 1, with.padding(), with.dilation).contiguous();
}

Tensor blend_to_rgb(const Blend& blend) {
  Tensor rgb = stitch(blend.source, blend.rows, blend.columns);
  if (blend.fade_from.tiles.defined()) fade(stitch(blend.fade_from, blend.rows, blend.columns), rgb, 0);
  for (int colour = 0; colour < 3; ++colour)
    rgb.select(1, colour).mul_(blend.deviation[colour]).add_(blend.mean[colour]);
  return rgb;
}

void blend_to_yuv(const Blend& blend, Size crop, const Tensor& yuv, const Tensor& non_finite) {
  const Tensor centre = blend_to_rgb(blend)
                            .narrow(2, (blend.rows.length() - crop.height) / 2, crop.height)
                            .narrow(3, (blend.columns.length() - crop.width) / 2, crop.width);
  non_finite.logical_or_((centre * 0).sum().isnan());

  const auto rgb = centre.clamp_(0, 1).unbind(1);
  const Tensor luma = (rgb[0] * bt709::red).add_(rgb[1], bt709::green).add_(rgb[2], bt709::blue);
  const auto chroma = [&](const Tensor& colour, float scale) {
    return at::avg_pool2d(colour - luma, {2, 2}).mul_(scale).add_(bt709::grey).flatten(1);
  };
  const Tensor y = (luma * bt709::luma_scale).add_(bt709::black).flatten(1);
  yuv.copy_(at::cat({y, chroma(rgb[2], bt709::cb_scale), chroma(rgb[0], bt709::cr_scale)}, 1).round_());
}

}  // namespace backlot::tensor::plain
