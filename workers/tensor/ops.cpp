#include "workers/tensor/ops.hpp"

#include <ATen/ops/constant_pad_nd.h>

#include "workers/tensor/cpu_kernels.hpp"
#include "workers/tensor/launch.hpp"
#include "workers/tensor/nvidia_sparse.hpp"

namespace backlot::tensor {
namespace {

cuda::TileAxis axis_of(const Tiling& tiling, int patch, int crop) {
  cuda::TileAxis axis{.tiles = tiling.count(),
                      .size = tiling.size,
                      .patch = patch,
                      .crop_start = (tiling.length() - crop) / 2,
                      .crop_size = crop};
  std::ranges::copy(tiling.starts, axis.starts);
  return axis;
}

}  // namespace

std::int64_t kernel_launches() { return launches; }

void gated_residual(const Tensor& x, const Update& update, const Tensor& classes) {
  if (x.is_cuda() && launched(residual_job(x, update, classes, update.branch.scalar_type()), x)) return;
  plain::gated_residual(x, update, classes);
}

Tensor norm_modulate(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type) {
  if (x.is_cuda() && fits(norm.weight, x)) {
    Tensor out = x.new_empty(x.sizes(), type);
    cuda::ResidualNorm job = norm_job(x, update, norm, modulation, classes, type);
    job.out = data(out, type);
    if (launched(job, x)) return out;
  }
  return plain::norm_modulate(x, update, norm, modulation, classes, type);
}

Tensor swiglu(const Tensor& x) {
  if (x.is_cuda()) {
    const at::ScalarType type = x.scalar_type();
    Tensor out = x.new_empty({x.size(0), x.size(1) / 2});
    if (launched(cuda::SwiGlu{type_of(type), size(out, 0), size(out, 1), data(x, type), data(out, type)}, x))
      return out;
  }
  return plain::swiglu(x);
}

Tensor fused_swiglu_product(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (!x.is_cuda() || !x.is_contiguous() || !weight.is_contiguous()) return {};
  if (!comes_first(Operation::swiglu_product, Kernel::hopper)) return {};
  const at::ScalarType type = x.scalar_type();
  const Tensor out = x.new_empty({x.size(0), weight.size(0) / 2});
  const cuda::SwiGluProduct job{.type = type_of(type),
                                .rows = size(x, 0),
                                .depth = size(x, 1),
                                .width = size(out, 1),
                                .x = data(x, type),
                                .weight = data(weight, type),
                                .bias = data(bias, type),
                                .out = data(out, type)};
  return launched(job, x) ? out : Tensor{};
}

Tensor qk_norm_rotate(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation) {
  if (qkv.is_cuda() && fits(norm.query_weight, qkv) && fits(norm.key_weight, qkv)) {
    const at::ScalarType type = qkv.scalar_type();
    const Tensor swapped = qkv.transpose(0, 1);
    Tensor out = qkv.size(1) == 1 ? swapped : qkv.new_empty(swapped.sizes());
    cuda::QkNormRotate job = rotation_job(qkv, norm, rotation);
    job.out = data(out, type);
    if (launched(job, qkv)) return out;
  }
  return plain::qk_norm_rotate(qkv, norm, rotation);
}

Tensor snake(const Tensor& x, const Snake& with) {
  Tensor out = x.new_empty(x.sizes());
  const cuda::SnakeLines job{.lines = size(x, 0) * size(x, 1),
                             .channels = size(x, 1),
                             .samples = size(x, 2),
                             .x = floats(x),
                             .frequency = floats(with.frequency),
                             .amplitude = floats(with.amplitude),
                             .up_filter = floats(with.up_filter),
                             .down_filter = floats(with.down_filter),
                             .out = floats(out)};
  if (x.is_cuda()) return launched(job, x) ? out : plain::snake(x, with);

  for (std::int64_t line = 0; line < job.lines; ++line) {
    const std::int64_t channel = line % job.channels;
    snake_line(job.x + line * job.samples, job.samples, job.frequency[channel], job.amplitude[channel], job.up_filter,
               job.down_filter, job.out + line * job.samples);
  }
  return out;
}

Tensor convolve(const Tensor& x, const Convolution& with) {
  constexpr std::int64_t few_channels = 64;
  if (!x.is_cpu() || x.size(1) > few_channels) return plain::convolve(x, with);

  const Tensor padded = at::constant_pad_nd(x, {with.padding(), with.padding() + Lines::run});
  const std::int64_t outputs = with.weight.size(0);
  Tensor out = x.new_empty({x.size(0), outputs, x.size(2)});
  for (std::int64_t item = 0; item < x.size(0); ++item) {
    const Lines lines{floats(padded[item]), padded.size(2), x.size(1), with.weight.size(2), with.dilation, x.size(2)};
    for (std::int64_t channel = 0; channel < outputs; ++channel) {
      convolve_line(lines, floats(with.weight) + channel * lines.inputs * lines.taps,
                    with.bias.defined() ? floats(with.bias)[channel] : 0,
                    floats(out) + (item * outputs + channel) * lines.samples);
    }
  }
  return out;
}

void blend_to_yuv(const Blend& blend, Size crop, const Tensor& yuv, const Tensor& non_finite) {
  const Tensor& tiles = blend.source.tiles;
  if (tiles.is_cuda() && std::max(blend.rows.count(), blend.columns.count()) <= cuda::TileAxis::max_tiles) {
    const at::ScalarType type = tiles.scalar_type();
    cuda::BlendToYuv job{.type = type_of(type),
                         .rows = axis_of(blend.rows, size(tiles, 6), crop.height),
                         .columns = axis_of(blend.columns, size(tiles, 7), crop.width),
                         .tile_frames = size(tiles, 1) * size(tiles, 5),
                         .patch_frames = size(tiles, 5),
                         .source = data(tiles, type),
                         .first_frame = static_cast<int>(blend.source.frames.first),
                         .frames = static_cast<int>(blend.source.frames.count),
                         .fade_from = data(blend.fade_from.tiles, type),
                         .first_fade_frame = static_cast<int>(blend.fade_from.frames.first),
                         .yuv = data<std::uint8_t>(yuv, at::kByte),
                         .non_finite = data<std::int32_t>(non_finite, at::kInt)};
    job.fade_frames = job.fade_from ? static_cast<int>(blend.fade_from.frames.count) : 0;
    std::ranges::copy(blend.mean, job.mean);
    std::ranges::copy(blend.deviation, job.deviation);
    if (launched(job, tiles)) return;
  }
  plain::blend_to_yuv(blend, crop, yuv, non_finite);
}

Tensor pool_tiles(const Tensor& qkv, const Tiles& tiles) {
  if (qkv.is_cuda()) {
    const at::ScalarType type = qkv.scalar_type();
    Tensor out = qkv.new_empty({qkv.size(1), tiles.count(), qkv.size(2)}, at::kFloat);
    const cuda::PoolTiles job{type_of(type), table_of(tiles), size(qkv, 1), size(qkv, 2), data(qkv, type), floats(out)};
    if (launched(job, qkv)) return out;
  }
  return plain::pool_tiles(qkv, tiles);
}

Tensor choose_tiles(const Tensor& scores, const Tiles& tiles) {
  if (scores.is_cuda()) {
    Tensor out = scores.new_empty({scores.size(0), tiles.video(), tiles.kept}, at::kInt);
    const cuda::ChooseTiles job{table_of(tiles), size(scores, 0), floats(scores), data<std::int32_t>(out, at::kInt)};
    if (launched(job, scores)) return out;
  }
  return plain::choose_tiles(scores, tiles);
}

Tensor attend_tiles_with(Kernel kernel, const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  if (!qkv.is_cuda()) return {};
  if (kernel == Kernel::nvidia) return attend_tiles_by_nvidia(qkv, tiles, chosen);
  const at::ScalarType type = qkv.scalar_type();
  const Tensor out = qkv.new_empty({qkv.size(0), qkv.size(1) / 3 * qkv.size(2)});
  const cuda::AttendTiles job{.type = type_of(type),
                              .tiles = table_of(tiles),
                              .rows = size(qkv, 0),
                              .heads = size(qkv, 1) / 3,
                              .head_size = size(qkv, 2),
                              .qkv = data(qkv, type),
                              .chosen = data<std::int32_t>(chosen, at::kInt),
                              .out = data(out, type)};
  const cuda::AttendTilesOnHopper on_hopper{job, static_cast<int>(tiles.rows[tiles.prefix].first)};
  return (kernel == Kernel::hopper ? launched(on_hopper, qkv) : launched(job, qkv)) ? out : Tensor{};
}

Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  for (const Kernel kernel : kernels_for(Operation::sparse_attention)) {
    if (Tensor out = attend_tiles_with(kernel, qkv, tiles, chosen); out.defined()) return out;
  }
  return plain::attend_tiles(qkv, tiles, chosen);
}

Tensor add_coarse(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  if (gate.is_cuda() && launched(coarse_job(terms, gate, tile_of_row), gate)) return gate;
  return plain::add_coarse(terms, gate, tile_of_row);
}

}  // namespace backlot::tensor
