// What follows a library's bare 8-bit product, on any GPU. It is bound by memory.

#include "workers/tensor/cuda/sums.cuh"

namespace backlot::tensor::cuda {
namespace {

constexpr int rows_of_a_block = 4;  ///< They share the outputs' scales, which are wider than the sums.

template <class Sum, class Out, Activation activation>
__global__ void finish_sums(const __grid_constant__ FinishSums job) {
  const int packs = job.width / pack_size;
  const int column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= packs) return;
  const std::int64_t first = std::int64_t{blockIdx.x} * rows_of_a_block;
  const std::int64_t last = job.rows - 1;
  // All loads come first, since `out` may be the sums and no load could pass a store.
  Pack<float> mine[rows_of_a_block];
#pragma unroll
  for (int k = 0; k < rows_of_a_block; ++k)
    mine[k] = load_activated<Sum, activation>(job.sums, job.scales, min(first + k, last), packs, column);
#pragma unroll
  for (int k = 0; k < rows_of_a_block; ++k) {
    if (first + k <= last) store<Out>(job.out, (first + k) * packs + column, mine[k]);
  }
}

}  // namespace

bool launch(const FinishSums& job, void* stream) {
  constexpr int block = 128;
  if (job.rows == 0 || job.width % pack_size != 0) return false;
  const dim3 grid(blocks_for(job.rows, rows_of_a_block), blocks_for(job.width / pack_size, block));
  if (!job.integers) {
    return job.type == Type::bfloat16 && job.activation == Activation::none &&
           start(finish_sums<__nv_bfloat16, __nv_bfloat16, Activation::none>, grid, block, job, stream);
  }
  return with_type(job.type, [&](auto zero) {
    using Out = decltype(zero);
    const auto kernel = job.activation == Activation::swiglu ? finish_sums<std::int32_t, Out, Activation::swiglu>
                        : job.activation == Activation::gelu ? finish_sums<std::int32_t, Out, Activation::gelu>
                                                             : finish_sums<std::int32_t, Out, Activation::none>;
    return start(kernel, grid, block, job, stream);
  });
}

}  // namespace backlot::tensor::cuda
