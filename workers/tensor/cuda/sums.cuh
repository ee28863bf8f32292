#pragma once

#include "workers/tensor/cuda/common.cuh"

namespace backlot::tensor::cuda {

/// A pack of a bare 8-bit product with its scales and its bias. A row has `packs` of them.
template <class Sum>
__device__ Pack<float> load_scaled(const void* sums, const SumScales& with, std::int64_t row, int packs, int column) {
  Pack<float> values = load<Sum>(sums, row * packs + column);
  if (!with.of_rows) return values;
  const float of_row = with.of_rows[row];
  const Pack<float> of_outputs = load<float>(with.of_outputs, column);
  const Pack<float> bias = with.bias ? load<float>(with.bias, column) : Pack<float>{};
#pragma unroll
  for (int i = 0; i < pack_size; ++i) values.at[i] = values.at[i] * of_row * of_outputs.at[i] + bias.at[i];
  return values;
}

/// The same through an activation. `packs` is then that of the result.
template <class Sum, Activation activation>
__device__ Pack<float> load_activated(const void* sums, const SumScales& with, std::int64_t row, int packs,
                                      int column) {
  constexpr bool gated = activation == Activation::swiglu;
  Pack<float> values = load_scaled<Sum>(sums, with, row, gated ? 2 * packs : packs, column);
  const Pack<float> gate = gated ? load_scaled<Sum>(sums, with, row, 2 * packs, packs + column) : Pack<float>{};
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    if (gated) values.at[i] *= silu(gate.at[i]);
    if (activation == Activation::gelu) values.at[i] = gelu(values.at[i]);
  }
  return values;
}

}  // namespace backlot::tensor::cuda
