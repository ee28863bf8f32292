#include "workers/tensor/ops.hpp"

#include <ATen/ops/constant_pad_nd.h>

#include "scheduler/base/error.hpp"
#include "workers/tensor/cpu_kernels.hpp"
#include "workers/tensor/cuda/kernels.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/float8.hpp"
#include "workers/tensor/sparse.hpp"

namespace backlot::tensor {
namespace {

thread_local std::int64_t launches = 0;

cuda::Type type_of(at::ScalarType type) {
  if (type == at::kFloat) return cuda::Type::float32;
  if (type == at::kBFloat16) return cuda::Type::bfloat16;
  return type == at::kHalf ? cuda::Type::float16 : cuda::Type::other;
}

/// Null for an undefined tensor.
template <class T = void>
T* data(const Tensor& tensor, at::ScalarType type) {
  if (!tensor.defined()) return nullptr;
  invariant(tensor.is_contiguous() && tensor.scalar_type() == type, "a kernel's array is contiguous and of its type");
  return static_cast<T*>(tensor.data_ptr());
}

/// A norm's weight that holds an adapter's small update is in float32, which only the plain forms take.
bool fits(const Tensor& weight, const Tensor& x) {
  return !weight.defined() || weight.scalar_type() == x.scalar_type();
}

float* floats(const Tensor& tensor) { return data<float>(tensor, at::kFloat); }

int size(const Tensor& tensor, int axis) { return tensor.defined() ? static_cast<int>(tensor.size(axis)) : 0; }

template <class Job>
bool launched([[maybe_unused]] const Job& job, [[maybe_unused]] const Tensor& on) {
#if BACKLOT_CUDA
  if (cuda::launch(job, current_stream(on.device()).native_handle())) {
    ++launches;
    return true;
  }
#endif
  return false;
}

cuda::ResidualNorm residual_job(const Tensor& x, const Update& update, const Tensor& classes, at::ScalarType type) {
  return {.stream_type = type_of(x.scalar_type()),
          .branch_type = type_of(type),
          .rows = size(x, 0),
          .width = size(x, 1),
          .x = data(x, x.scalar_type()),
          .branch = data(update.branch, type),
          .gate = data(update.gate, x.scalar_type()),
          .classes = data<std::int32_t>(classes, at::kInt)};
}

cuda::ResidualNorm norm_job(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                            const Tensor& classes, at::ScalarType type) {
  cuda::ResidualNorm job = residual_job(x, update, classes, type);
  job.weight = data(norm.weight, x.scalar_type());
  job.shift = data(modulation.shift, x.scalar_type());
  job.scale = data(modulation.scale, x.scalar_type());
  job.epsilon = static_cast<float>(norm.epsilon);
  return job;
}

Operand empty_float8(const Tensor& x, std::int64_t width) {
  return {x.new_empty({x.size(0), width}, at::kFloat8_e4m3fn), x.new_empty({x.size(0), 1}, at::kFloat)};
}

std::optional<Operand> float8_by_kernel(const Tensor& x, bool swiglu) {
  if (!x.is_cuda()) return std::nullopt;
  const Tensor rows = x.contiguous();
  Operand out = empty_float8(x, x.size(1) / (swiglu ? 2 : 1));
  const cuda::ToFloat8 job{.type = type_of(x.scalar_type()),
                           .swiglu = swiglu,
                           .rows = size(x, 0),
                           .width = size(out.values, 1),
                           .x = data(rows, x.scalar_type()),
                           .out = out.values.data_ptr(),
                           .out_scales = floats(out.scales)};
  return launched(job, x) ? std::optional{std::move(out)} : std::nullopt;
}

cuda::TileAxis axis_of(const Tiling& tiling, int patch, int crop) {
  cuda::TileAxis axis{.tiles = tiling.count(),
                      .size = tiling.size,
                      .patch = patch,
                      .crop_start = (tiling.length() - crop) / 2,
                      .crop_size = crop};
  std::ranges::copy(tiling.starts, axis.starts);
  return axis;
}

cuda::TileTable table_of(const Tiles& tiles) {
  static_assert(cuda::TileTable::slots == Tiles::slots);
  return {.count = static_cast<int>(tiles.count()),
          .prefix = static_cast<int>(tiles.prefix),
          .kept = static_cast<int>(tiles.kept),
          .starts = data<std::int32_t>(tiles.starts, at::kInt)};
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

Tensor fused_attention(const Tensor& qkv) {
  if (!qkv.is_cuda() || !qkv.is_contiguous()) return {};
  const at::ScalarType type = qkv.scalar_type();
  const Tensor out = qkv.new_empty({qkv.size(0) * qkv.size(1), qkv.size(2) / 3 * qkv.size(3)});
  const cuda::AttendRows job{.type = type_of(type),
                             .sequences = size(qkv, 0),
                             .length = size(qkv, 1),
                             .queries = size(qkv, 1),
                             .heads = size(qkv, 2) / 3,
                             .head_size = size(qkv, 3),
                             .qkv = data(qkv, type),
                             .out = data(out, type)};
  return launched(job, qkv) ? out : Tensor{};
}

Operand to_float8(const Tensor& x) {
  if (auto rounded = float8_by_kernel(x, /*swiglu=*/false)) return std::move(*rounded);
  return plain::to_float8(x);
}

Operand swiglu_to_float8(const Tensor& x) {
  if (auto rounded = float8_by_kernel(x, /*swiglu=*/true)) return std::move(*rounded);
  return plain::swiglu_to_float8(x);
}

Operand norm_to_float8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                       const Tensor& classes, at::ScalarType type) {
  if (x.is_cuda() && fits(norm.weight, x)) {
    Operand out = empty_float8(x, x.size(1));
    cuda::ResidualNorm job = norm_job(x, update, norm, modulation, classes, type);
    job.out = out.values.data_ptr();
    job.out_scales = floats(out.scales);
    if (launched(job, x)) return out;
  }
  return plain::norm_to_float8(x, update, norm, modulation, classes, type);
}

Tensor qk_norm_rotate(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation) {
  if (qkv.is_cuda() && fits(norm.query_weight, qkv) && fits(norm.key_weight, qkv)) {
    const at::ScalarType type = qkv.scalar_type();
    const Tensor swapped = qkv.transpose(0, 1);
    Tensor out = qkv.size(1) == 1 ? swapped : qkv.new_empty(swapped.sizes());
    const cuda::QkNormRotate job{.type = type_of(type),
                                 .rows = size(qkv, 0),
                                 .parts = size(qkv, 1),
                                 .heads = size(qkv, 2),
                                 .query_heads = static_cast<int>(norm.query_heads),
                                 .key_heads = static_cast<int>(norm.key_heads),
                                 .head_size = size(qkv, 3),
                                 .qkv = data(qkv, type),
                                 .query_weight = data(norm.query_weight, type),
                                 .key_weight = data(norm.key_weight, type),
                                 .epsilon = static_cast<float>(norm.epsilon),
                                 .cos = floats(rotation.cos),
                                 .sin = floats(rotation.sin),
                                 .period = size(rotation.cos, 0),
                                 .angles = size(rotation.cos, 1),
                                 .out = data(out, type)};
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

Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  if (qkv.is_cuda()) {
    const at::ScalarType type = qkv.scalar_type();
    Tensor out = qkv.new_empty({qkv.size(0), qkv.size(1) / 3 * qkv.size(2)});
    const cuda::AttendTiles job{.type = type_of(type),
                                .tiles = table_of(tiles),
                                .rows = size(qkv, 0),
                                .heads = size(qkv, 1) / 3,
                                .head_size = size(qkv, 2),
                                .qkv = data(qkv, type),
                                .chosen = data<std::int32_t>(chosen, at::kInt),
                                .out = data(out, type)};
    const cuda::AttendTilesOnHopper on_hopper{job, static_cast<int>(tiles.rows[tiles.prefix].first)};
    if (tiles.kernel == SparseKernel::hopper && launched(on_hopper, qkv)) return out;
    if (launched(job, qkv)) return out;
  }
  return plain::attend_tiles(qkv, tiles, chosen);
}

Tensor add_coarse(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  if (gate.is_cuda()) {
    const at::ScalarType type = gate.scalar_type();
    const cuda::AddCoarse job{.type = type_of(type),
                              .parts = size(terms.fine, 0),
                              .rows = size(terms.fine, 1),
                              .tiles = size(terms.coarse, 1),
                              .width = size(terms.fine, 2),
                              .fine = data(terms.fine, type),
                              .coarse = data(terms.coarse, type),
                              .tile_of_row = data<std::int32_t>(tile_of_row, at::kInt),
                              .gate = data(gate, type)};
    if (launched(job, gate)) return gate;
  }
  return plain::add_coarse(terms, gate, tile_of_row);
}

}  // namespace backlot::tensor
