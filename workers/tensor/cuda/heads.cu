// What comes before and after an attention whose norms span all heads. Each value is read and written once.

#include "workers/tensor/cuda/common.cuh"

namespace backlot::tensor::cuda {
namespace {

/// A block for each row, and a thread for each pack of it. A head lies across neighbouring lanes, so a channel's
/// partner is a shuffle away, and queries and keys share what is read of the angles. Those are half the bytes of their
/// sines and cosines, which within ±π the GPU finds to 2⁻²¹ in one instruction.
template <class T, int parts>
__global__ void __launch_bounds__(max_block) norm_across_heads(const __grid_constant__ NormAcrossHeads job) {
  const int packs = job.width / pack_size;
  const int half = job.head_size / pack_size / 2;
  const int column = threadIdx.x;
  const std::int64_t first = std::int64_t{blockIdx.x} * job.stride * packs + column;

  Pack<float> x[parts];
#pragma unroll
  for (int part = 0; part < parts; ++part) x[part] = load<T>(job.x, first + part * packs);
  Pack<float> cos{};
  Pack<float> sin{};
  if (job.angles) {
    const std::int64_t entry =
        std::int64_t{blockIdx.x} * (packs / 2) + (column & -2 * half) / 2 + (column & (half - 1));
    const Pack<float> angles = load<float>(job.angles, entry);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) __sincosf(angles.at[i], &sin.at[i], &cos.at[i]);
  }
  float squares[parts]{block_sum<0>(sum_of_squares(x[0]))};
  if constexpr (parts == 2) squares[1] = block_sum<1>(sum_of_squares(x[1]));

#pragma unroll
  for (int part = 0; part < parts; ++part) {
    const float inverse = rsqrtf(squares[part] / job.width + job.epsilon);
    const Pack<float> weight = load<float>(job.weights, part * packs + column);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      float& own = x[part].at[i];
      own *= inverse * weight.at[i];
      if (job.angles) own = own * cos.at[i] + __shfl_xor_sync(whole_warp, column & half ? -own : own, half) * sin.at[i];
    }
    store<T>(job.x, first + part * packs, x[part]);
  }
}

constexpr int gate_block = 256;
constexpr int gated_packs = 2;  ///< For each thread, to keep enough loads in flight.

template <class T>
__global__ void gate_heads(const __grid_constant__ GateHeads job) {
  const int head_bits = __ffs(job.head_size / pack_size) - 1;
  const std::int64_t packs = std::int64_t{job.rows} * job.heads << head_bits;
  const auto index = [](int k) { return (std::int64_t{blockIdx.x} * gated_packs + k) * gate_block + threadIdx.x; };
  Pack<float> x[gated_packs];
  float logits[gated_packs];
#pragma unroll
  for (int k = 0; k < gated_packs; ++k) {
    const std::int64_t pack = min(index(k), packs - 1);
    x[k] = load<T>(job.x, pack);
    logits[k] = static_cast<const T*>(job.logits)[pack >> head_bits];
  }
#pragma unroll
  for (int k = 0; k < gated_packs; ++k) {
    const float gate = __fdividef(2, 1 + __expf(-logits[k]));
#pragma unroll
    for (float& value : x[k].at) value *= gate;
    if (index(k) < packs) store<T>(job.x, index(k), x[k]);
  }
}

bool lies_in_a_warp(int head_size) { return head_size >= pack_size && warp_size * pack_size % head_size == 0; }

}  // namespace

bool launch(const NormAcrossHeads& job, void* stream) {
  const int packs = job.width / pack_size;
  if (job.rows == 0 || !lies_in_a_warp(job.head_size) || job.head_size == pack_size || packs % warp_size != 0 ||
      packs > max_block)
    return false;
  return with_type(job.type, [&](auto zero) {
    using T = decltype(zero);
    return start(job.parts == 2 ? norm_across_heads<T, 2> : norm_across_heads<T, 1>, job.rows, packs, job, stream);
  });
}

bool launch(const GateHeads& job, void* stream) {
  if (job.rows == 0 || !lies_in_a_warp(job.head_size)) return false;
  const std::int64_t packs = std::int64_t{job.rows} * job.heads * (job.head_size / pack_size);
  const auto blocks = static_cast<unsigned>((packs - 1) / (gate_block * gated_packs) + 1);
  return with_type(job.type,
                   [&](auto zero) { return start(gate_heads<decltype(zero)>, blocks, gate_block, job, stream); });
}

}  // namespace backlot::tensor::cuda
