#pragma once

#include <optional>

#include "scheduler/base/error.hpp"
#include "workers/tensor/cuda/kernels.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/kernel_choice.hpp"
#include "workers/tensor/operand.hpp"
#include "workers/tensor/ops.hpp"
#include "workers/tensor/sparse.hpp"

/// From tensors to a kernel's job. Only this folder uses it.
namespace backlot::tensor {

inline thread_local std::int64_t launches = 0;

inline cuda::Type type_of(at::ScalarType type) {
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
inline bool fits(const Tensor& weight, const Tensor& x) {
  return !weight.defined() || weight.scalar_type() == x.scalar_type();
}

inline float* floats(const Tensor& tensor) { return data<float>(tensor, at::kFloat); }

inline int size(const Tensor& tensor, int axis) { return tensor.defined() ? static_cast<int>(tensor.size(axis)) : 0; }

template <class Job>
bool launched([[maybe_unused]] const Job& job, [[maybe_unused]] const Tensor& on) {
#if BACKLOT_CUDA
  if (kernels_in_use().own_kernels && cuda::launch(job, current_stream(on.device()).native_handle())) {
    ++launches;
    return true;
  }
#endif
  return false;
}

inline cuda::ResidualNorm residual_job(const Tensor& x, const Update& update, const Tensor& classes,
                                       at::ScalarType type) {
  return {.stream_type = type_of(x.scalar_type()),
          .branch_type = type_of(type),
          .rows = size(x, 0),
          .width = size(x, 1),
          .x = data(x, x.scalar_type()),
          .branch = data(update.branch, type),
          .gate = data(update.gate, x.scalar_type()),
          .classes = data<std::int32_t>(classes, at::kInt)};
}

inline cuda::ResidualNorm norm_job(const Tensor& x, const Update& update, const RmsNorm& norm,
                                   const Modulation& modulation, const Tensor& classes, at::ScalarType type) {
  cuda::ResidualNorm job = residual_job(x, update, classes, type);
  job.weight = data(norm.weight, x.scalar_type());
  job.shift = data(modulation.shift, x.scalar_type());
  job.scale = data(modulation.scale, x.scalar_type());
  job.epsilon = static_cast<float>(norm.epsilon);
  return job;
}

inline cuda::TileTable table_of(const Tiles& tiles) {
  static_assert(cuda::TileTable::slots == Tiles::slots);
  return {.count = static_cast<int>(tiles.count()),
          .prefix = static_cast<int>(tiles.prefix),
          .kept = static_cast<int>(tiles.kept),
          .starts = data<std::int32_t>(tiles.starts, at::kInt)};
}

/// With no `out`.
inline cuda::QkNormRotate rotation_job(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation) {
  const at::ScalarType type = qkv.scalar_type();
  return {.type = type_of(type),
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
          .angles = size(rotation.cos, 1)};
}

inline cuda::AddCoarse coarse_job(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  const at::ScalarType type = terms.fine.scalar_type();
  return {.type = type_of(type),
          .parts = size(terms.fine, 0),
          .rows = size(terms.fine, 1),
          .tiles = size(terms.coarse, 1),
          .width = size(terms.fine, 2),
          .fine = data(terms.fine, type),
          .coarse = data(terms.coarse, type),
          .tile_of_row = data<std::int32_t>(tile_of_row, at::kInt),
          .gate = data(gate, type)};
}

/// `bias` is in float32, or undefined.
inline cuda::SumScales scales_of(const Operand& x, const Operand& weight, const Tensor& bias) {
  return {floats(x.scales), floats(weight.scales), floats(bias)};
}

inline Operand empty_operand(const Tensor& on, std::int64_t rows, std::int64_t width, at::ScalarType type) {
  return {on.new_empty({rows, width}, type), on.new_empty({rows, 1}, at::kFloat)};
}

/// The job's norm of x, rounded to e4m3 or to INT8. Nothing if the kernel does not fit.
inline std::optional<Operand> rounded_norm(cuda::ResidualNorm job, const Tensor& x, at::ScalarType type) {
  Operand out = empty_operand(x, x.size(0), x.size(1), type);
  job.out = out.values.data_ptr();
  job.rounding = type == at::kChar ? cuda::Rounding::int8 : cuda::Rounding::float8;
  job.out_scales = floats(out.scales);
  return launched(job, x) ? std::optional{std::move(out)} : std::nullopt;
}

}  // namespace backlot::tensor
