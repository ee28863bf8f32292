#pragma once

#include <array>

#include "workers/tensor/tensor.hpp"

/// Operations on videos that lie as [frame, y, x, channel], which is how tensor cores convolve fastest. As in ops.hpp,
/// a fused one has a kernel and a plain form.
///
/// A video in bf16 may also lie in *bands* of four rows: [frame, y / 4, x, 6 · channels] in float16, under Winograd's
/// transform along y. A convolution of 3x3x3 then takes half the products. float16 has three more bits than bf16,
/// which more than make up for what the transform loses.
namespace backlot::tensor {

/// A convolution's weight, laid out for its device.
struct VoxelKernel {
  Tensor weight;
  Tensor band_scales;  ///< [out] in float32, if it is for bands.

  /// From [out, in, frames, y, x].
  static VoxelKernel of(const Tensor& weight);
  /// The same for inputs that are normalised and in bands. Each output is scaled so that it cannot overflow.
  static VoxelKernel for_bands(const Tensor& weight);
};

/// values + bias + skip. It waits for what follows it, so that one pass does both.
struct VoxelSum {
  Tensor values;
  Tensor bias;  ///< [channels] in float32. All but `values` may be undefined.
  Tensor skip;
  Tensor band_scales;  ///< If the values are the products of bands.

  /// Of the sum.
  std::array<std::int64_t, 4> shape() const;
  at::TensorOptions options() const {
    return band_scales.defined() ? values.options().dtype(at::kBFloat16) : values.options();
  }
};

/// Without a bias. `zeros` are added on both sides of the three axes; bands have theirs along y already.
VoxelSum convolve_voxels(const Tensor& x, const VoxelKernel& kernel, std::array<std::int64_t, 3> zeros);

/// What a sum becomes.
struct Settling {
  enum class Bands { none, with_zeros, with_mirrors };  ///< Above and below the frame.

  double epsilon = 0;  ///< Of silu(sum / √(mean over the channels of sum² + epsilon)). With 0, the sum itself.
  Bands bands = Bands::none;
};

/// Writes the sum to `total`, if that is defined, and what it becomes to `out`, which may be the inside of larger
/// frames.
void settle_voxels(const VoxelSum& sum, const Tensor& total, Settling settling, const Tensor& out);

/// Spreads each voxel of values + bias over `time` frames and `space` rows and columns. Its channels are
/// [frame, y, x, channel] of those.
Tensor unfold_voxels(const Tensor& values, const Tensor& bias, std::int64_t time, std::int64_t space);

namespace plain {

void settle_voxels(const VoxelSum& sum, const Tensor& total, Settling settling, const Tensor& out);
Tensor unfold_voxels(const Tensor& values, const Tensor& bias, std::int64_t time, std::int64_t space);

}  // namespace plain
}  // namespace backlot::tensor
