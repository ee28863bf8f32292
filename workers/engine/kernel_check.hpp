#pragma once

#include <optional>
#include <string_view>

#include "workers/engine/precision.hpp"
#include "workers/tensor/sparse.hpp"

/// A kernel may meet a GPU or a driver that it was never tried on, and a wrong one would spoil clips without a word.
/// These run each on `device`, with small inputs of `type`, and its plain form on the CPU. They throw the group's
/// Failure "kernel_mismatch" if the two differ by more than rounding.
namespace backlot::tensor {

/// Those of ops.hpp.
void check_dense_kernels(at::Device device, at::ScalarType type);

/// Those of heads.hpp, and of voxels.hpp.
void check_head_kernels(at::Device device, at::ScalarType type);
void check_voxel_kernels(at::Device device, at::ScalarType type);

/// The dense kernels, and those of the transformer's modes in 8 bits.
void check_kernels_for(at::Device device, const Precisions& precisions);

/// Those of float8.hpp. It throws "no_float8" if the GPU cannot run an 8-bit product.
void check_float8_kernels(at::Device device);

/// Those of int8.hpp, for branches of `type` on a residual stream in float32.
void check_int8_kernels(at::Device device, at::ScalarType type);

void check_int8_attention(at::Device device, at::ScalarType type);

/// Those of sparse.hpp.
void check_sparse_kernels(at::Device device, at::ScalarType type);

/// Only the kernels in use for one heavy operation. `rounding` is that of a side product.
void check_operation(Operation operation, at::Device device, Rounding rounding);

/// Their comparison. Indices must be equal; what rounding may do to other values depends on their type, unless
/// the kernel has its `own_limit`.
void require_agreement(std::string_view kernel, const Tensor& got, const Tensor& want,
                       std::optional<double> own_limit = {});

}  // namespace backlot::tensor
