#include "workers/tensor/voxels.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/silu.h>

#include "workers/tensor/launch.hpp"
#include "workers/tensor/winograd.hpp"

namespace backlot::tensor {
namespace {

/// Each row of the matrix mixes the entries along an axis of x, in float32.
template <int rows, int columns>
Tensor mixed(const float (&matrix)[rows][columns], const Tensor& x, int axis) {
  const Tensor weights = at::from_blob(const_cast<float*>(matrix[0]), {rows, columns}).to(x.device());
  return x.to(at::kFloat).movedim(axis, -1).matmul(weights.t()).movedim(-1, axis);
}

Tensor in_bands(const Tensor& x, Settling::Bands bands) {
  const auto border = [&](int mirrored) {
    return x.narrow(1, mirrored, 1) * (bands == Settling::Bands::with_mirrors ? 1 : 0);
  };
  const Tensor windows = at::cat({border(1), x, border(-2)}, 1).unfold(1, winograd::products, winograd::outputs);
  return mixed(winograd::Matrices{}.of_inputs, windows.mT(), 3).flatten(3);
}

Tensor out_of_bands(const Tensor& products, const Tensor& scales) {
  const Tensor rows = mixed(winograd::Matrices{}.of_products, products.unflatten(3, {winograd::products, -1}), 3);
  return rows.transpose(2, 3).flatten(1, 2) * scales;
}

}  // namespace

// Most CPUs have no 16-bit products, so there a weight is kept wide.
VoxelKernel VoxelKernel::of(const Tensor& weight) {
  return {(weight.is_cpu() ? weight.to(at::kFloat) : weight).contiguous(at::MemoryFormat::ChannelsLast3d)};
}

VoxelKernel VoxelKernel::for_bands(const Tensor& weight) {
  const Tensor scales = weight.to(at::kFloat).flatten(1).norm(2, 1).clamp_min_(cuda::least_top);
  const Tensor taps = mixed(winograd::Matrices{}.of_taps, weight / scales.view({-1, 1, 1, 1, 1}), 3);
  return {of(taps.movedim(3, 0).flatten(0, 1).unsqueeze(3).to(at::kHalf)).weight, scales};
}

std::array<std::int64_t, 4> VoxelSum::shape() const {
  if (!band_scales.defined()) return {values.size(0), values.size(1), values.size(2), values.size(3)};
  return {values.size(0), values.size(1) * winograd::outputs, values.size(2), band_scales.size(0)};
}

VoxelSum convolve_voxels(const Tensor& x, const VoxelKernel& kernel, std::array<std::int64_t, 3> zeros) {
  const Tensor input = x.to(kernel.weight.scalar_type()).unsqueeze(0).permute({0, 4, 1, 2, 3});
  const Tensor sums =
      at::conv3d(input, kernel.weight, {}, 1, zeros, 1, kernel.band_scales.defined() ? winograd::products : 1);
  return {.values = sums[0].permute({1, 2, 3, 0}).contiguous().to(x.scalar_type()), .band_scales = kernel.band_scales};
}

void settle_voxels(const VoxelSum& sum, const Tensor& total, Settling settling, const Tensor& out) {
  if (out.is_cuda()) {
    const at::ScalarType type = sum.options().dtype().toScalarType();
    const auto [frames, height, width, channels] = sum.shape();
    const cuda::SettleVoxels job{.type = type_of(type),
                                 .frames = static_cast<int>(frames),
                                 .height = static_cast<int>(height),
                                 .width = static_cast<int>(width),
                                 .channels = static_cast<int>(channels),
                                 .values = data(sum.values, sum.band_scales.defined() ? at::kHalf : type),
                                 .band_scales = floats(sum.band_scales),
                                 .bias = floats(sum.bias),
                                 .skip = data(sum.skip, type),
                                 .total = data(total, type),
                                 .epsilon = static_cast<float>(settling.epsilon),
                                 .to_bands = settling.bands != Settling::Bands::none,
                                 .mirrors = settling.bands == Settling::Bands::with_mirrors,
                                 .out = out.data_ptr(),
                                 .out_frame_stride = out.stride(0),
                                 .out_row_stride = out.stride(1)};
    if (launched(job, out)) return;
  }
  plain::settle_voxels(sum, total, settling, out);
}

Tensor unfold_voxels(const Tensor& values, const Tensor& bias, std::int64_t time, std::int64_t space) {
  if (values.is_cuda()) {
    const at::ScalarType type = values.scalar_type();
    Tensor out = values.new_empty({values.size(0) * time, values.size(1) * space, values.size(2) * space,
                                   values.size(3) / (time * space * space)});
    const cuda::UnfoldVoxels job{.type = type_of(type),
                                 .frames = size(out, 0),
                                 .height = size(out, 1),
                                 .width = size(out, 2),
                                 .channels = size(out, 3),
                                 .time_stride = static_cast<int>(time),
                                 .space_stride = static_cast<int>(space),
                                 .values = data(values, type),
                                 .bias = floats(bias),
                                 .out = data(out, type)};
    if (launched(job, out)) return out;
  }
  return plain::unfold_voxels(values, bias, time, space);
}

void plain::settle_voxels(const VoxelSum& sum, const Tensor& total, Settling settling, const Tensor& out) {
  if (out.numel() == 0) return;
  Tensor x = sum.band_scales.defined() ? out_of_bands(sum.values, sum.band_scales)
                                       : sum.values.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  for (const Tensor& more : {sum.skip, sum.bias}) {
    if (more.defined()) x.add_(more);
  }
  if (total.defined()) total.copy_(x);
  if (settling.epsilon > 0) at::silu_(x.mul_((x * x).mean(-1, /*keepdim=*/true).add_(settling.epsilon).rsqrt_()));
  out.copy_(settling.bands == Settling::Bands::none ? x : in_bands(x, settling.bands));
}

Tensor plain::unfold_voxels(const Tensor& values, const Tensor& bias, std::int64_t time, std::int64_t space) {
  const Tensor sum = (values + bias).to(values.scalar_type()).unflatten(3, {time, space, space, -1});
  return sum.permute({0, 3, 1, 4, 2, 5, 6}).flatten(4, 5).flatten(2, 3).flatten(0, 1).contiguous();
}

}  // namespace backlot::tensor
