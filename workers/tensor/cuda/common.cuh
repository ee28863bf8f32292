#pragma once

#include <stdexcept>
#include <string>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "workers/tensor/cuda/kernels.hpp"

namespace backlot::tensor::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffff;

__device__ inline int lane() { return threadIdx.x % warp_size; }

/// A sum with this has its integer in its low bits, which converts faster than the instructions for it do.
constexpr float integer_shift = 3 << 22;

/// What one thread moves at a time: 16 bytes of a 16-bit type.
constexpr int pack_size = 8;

template <class T>
struct alignas(16) Pack {
  T at[pack_size];
};

template <class To, class From>
__device__ Pack<To> convert(const Pack<From>& from) {
  Pack<To> to;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) to.at[i] = static_cast<To>(from.at[i]);
  return to;
}

/// Pack number `index` of an array of T, widened.
template <class T>
__device__ Pack<float> load(const void* array, std::int64_t index) {
  const Pack<T> pack = static_cast<const Pack<T>*>(array)[index];
  return convert<float>(pack);
}

template <class T>
__device__ void store(void* array, std::int64_t index, const Pack<float>& values) {
  static_cast<Pack<T>*>(array)[index] = convert<T>(values);
}

/// The sum over each aligned run of `lanes` threads, a power of two, in all of them.
__device__ inline float lane_sum(float value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(whole_warp, value, distance);
  return value;
}

__device__ inline float lane_max(float value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(whole_warp, value, distance));
  }
  return value;
}

constexpr int max_block = 1024;

/// In all of a block's threads. Two calls need a barrier between them, or two values of `use`.
template <int use = 0>
__device__ float block_sum(float value) {
  __shared__ float of_warp[warp_size];
  value = lane_sum(value, warp_size);
  if (lane() == 0) of_warp[threadIdx.x / warp_size] = value;
  __syncthreads();
  return lane_sum(lane() < blockDim.x / warp_size ? of_warp[lane()] : 0, warp_size);
}

__device__ inline float sum_of_squares(const Pack<float>& values) {
  float sum = 0;
#pragma unroll
  for (const float value : values.at) sum += value * value;
  return sum;
}

__device__ inline float silu(float x) { return __fdividef(x, 1 + __expf(-x)); }

/// The argument of the tanh in GELU's approximation.
__device__ inline float gelu_argument(float x) { return x * fmaf(0.0356774081F * x, x, 0.797884561F); }
__device__ inline float gelu(float x) { return __fdividef(x, 1 + __expf(-2 * gelu_argument(x))); }

__host__ __device__ constexpr int blocks_for(int threads, int per_block) {
  return (threads + per_block - 1) / per_block;
}

inline void check(cudaError_t error, const char* doing) {
  if (error != cudaSuccess) throw std::runtime_error{std::string{doing} + ": " + cudaGetErrorString(error)};
}

/// False if this build holds no code for the GPU.
template <class Job>
bool start(void (*kernel)(Job), dim3 grid, dim3 block, const Job& job, void* stream, int shared_bytes = 0) {
  kernel<<<grid, block, shared_bytes, static_cast<cudaStream_t>(stream)>>>(job);
  const cudaError_t error = cudaGetLastError();
  if (error == cudaErrorNoKernelImageForDevice) return false;
  check(error, "launching a kernel");
  return true;
}

inline bool is_narrow(Type type) { return type == Type::bfloat16 || type == Type::float16; }

/// Calls `action` with a value of the C++ type that `type` names.
template <class Action>
bool with_type(Type type, Action action) {
  switch (type) {
    case Type::float32:
      return action(float{});
    case Type::bfloat16:
      return action(__nv_bfloat16{});
    case Type::float16:
      return action(__half{});
    default:
      return false;
  }
}

}  // namespace backlot::tensor::cuda
