#pragma once

#include <array>
#include <vector>

#include "scheduler/job/format.hpp"
#include "workers/tensor/range.hpp"
#include "workers/tensor/tensor.hpp"

/// Fused operations. Each runs our own kernel where one fits the device and the sizes, and otherwise its plain ATen
/// form (namespace plain), which is also the kernel's test. Both compute in float32 and round once.
namespace backlot::tensor {

/// Our heavy kernels need this many to fill a GPU, and cuDNN to repay its planning.
inline constexpr std::int64_t many_rows = 1024;

/// In these, a table is [classes, width] in the type of x. Row r of x uses the table's row classes[r] (int32), or its
/// only row if `classes` is undefined. An undefined member is left out of the formula.
struct Update {
  Tensor branch;  ///< [rows, width]
  Tensor gate;    ///< A table.
};
struct RmsNorm {
  Tensor weight;
  double epsilon = 0;
};
struct Modulation {
  Tensor shift;  ///< Tables.
  Tensor scale;
};

/// x += gate ⊙ branch
void gated_residual(const Tensor& x, const Update& update, const Tensor& classes);

/// Applies `update` to x if it has a branch, then returns RMS(x) ⊙ (1 + scale) + shift in `type`, the branch's type.
Tensor norm_modulate(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type);

/// What may follow a product. GELU is its approximation by tanh.
enum class Activation { none, swiglu, gelu };

/// [rows, value | gate] -> value ⊙ silu(gate)
Tensor swiglu(const Tensor& x);

/// swiglu(x · weightᵀ + bias) in one kernel, which only Hopper has. Undefined where that does not fit, or is not
/// the chosen one.
Tensor fused_swiglu_product(const Tensor& x, const Tensor& weight, const Tensor& bias);

/// Turns channel j with channel j + m of a head, for j < m. Undefined tensors: no rotation.
struct Rotation {
  Tensor cos;  ///< [period, m], float32. Row r uses entry r mod period.
  Tensor sin;

  static Rotation by(const Tensor& angles) { return {angles.cos(), angles.sin()}; }
};
struct QkNorm {
  std::int64_t query_heads = 0;
  std::int64_t key_heads = 0;
  Tensor query_weight;  ///< [head size]. Both or neither are defined.
  Tensor key_weight;
  double epsilon = 0;
};

/// Normalises and rotates the queries and keys of [rows, parts, query | key | value heads, head size], and returns all
/// as [parts, rows, heads, head size]: packed for sending one part to each rank. It may overwrite `qkv`.
Tensor qk_norm_rotate(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation);

/// x + sin²(frequency·x)·amplitude, applied at twice the sample rate between two 12-tap filters.
struct Snake {
  Tensor frequency;  ///< [channels]
  Tensor amplitude;
  Tensor up_filter;  ///< [12]
  Tensor down_filter;
};

/// x: [batch, channels, samples], float32.
Tensor snake(const Tensor& x, const Snake& with);

/// A convolution along the samples of [batch, channels, samples] that keeps their number, in float32.
struct Convolution {
  Tensor weight;  ///< [out, in, an odd number of taps]
  Tensor bias;    ///< [out], or undefined.
  std::int64_t dilation = 1;

  std::int64_t padding() const { return dilation * (weight.size(2) - 1) / 2; }
};

Tensor convolve(const Tensor& x, const Convolution& with);

/// Overlapping tiles of one size along an axis of pixels.
struct Tiling {
  std::vector<int> starts;
  int size = 0;

  int count() const { return static_cast<int>(starts.size()); }
  int length() const { return starts.back() + size; }
  int overlap_before(int tile) const { return starts[tile - 1] + size - starts[tile]; }
};

/// Some frames that are still in tiles. A tile is [time, y, x] patches, and a patch is [RGB, time, y, x] values.
struct TileFrames {
  Tensor tiles;  ///< [tiles row by row, the three axes of patches, the four axes of a patch]
  Range frames;
};

/// How tiles become pictures. Each tile fades in from the raw tile above it and then from the raw tile on its left.
struct Blend {
  Tiling rows;
  Tiling columns;
  TileFrames source;
  TileFrames fade_from;         ///< The first frames fade in from these, if there are any.
  std::array<float, 3> mean{};  ///< RGB is value·deviation + mean.
  std::array<float, 3> deviation{};
};

/// Writes the centre `crop` of each picture to a row of `yuv` (bytes) as planar 4:2:0, BT.709 in limited range.
/// Sets `non_finite` (one int32) to 1 if any value that it converts is NaN or infinite.
void blend_to_yuv(const Blend& blend, Size crop, const Tensor& yuv, const Tensor& non_finite);

/// How many times one of our CUDA kernels has been launched by this thread.
std::int64_t kernel_launches();

namespace plain {

void gated_residual(const Tensor& x, const Update& update, const Tensor& classes);
Tensor norm_modulate(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type);
Tensor swiglu(const Tensor& x);
Tensor activated(const Tensor& x, Activation activation);
Tensor qk_norm_rotate(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation);
Tensor snake(const Tensor& x, const Snake& with);
Tensor convolve(const Tensor& x, const Convolution& with);
/// [frames, RGB, y, x] in float32, not yet clamped to [0, 1].
Tensor blend_to_rgb(const Blend& blend);
void blend_to_yuv(const Blend& blend, Size crop, const Tensor& yuv, const Tensor& non_finite);

}  // namespace plain
}  // namespace backlot::tensor
