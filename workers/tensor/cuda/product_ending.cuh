#pragma once

#include "workers/tensor/cuda/product_hopper.cuh"

/// What the products with scales share. Scales arrive and results leave through the copy engine, so that a tile's
/// ending never waits for memory.
namespace backlot::tensor::cuda::product {

constexpr int warp_rows = 16;

/// A float for each output of a run.
struct alignas(16) Run {
  float2 pairs[run_width / 2];
};

struct Shared {
  using Outgoing = ptx::Buffer<warp_rows, line_values>;

  Outgoing outgoing[groups * group_warps][2];
  Ring ring;
  Run scales[2];
  Run biases[2];
};

/// Fetches a tile's two runs of `values`, which has a float for each of the weight's rows.
__device__ inline void start_runs_copy(Run (&runs)[2], const float* values, const Factors& factors, Corner corner,
                                       ptx::Barrier& filled) {
  filled.expect(sizeof runs);
#pragma unroll
  for (int run = 0; run < 2; ++run) {
    const int index = (corner.column + run * factors.second_run) / run_width;
    ptx::start_object_copy(runs[run], reinterpret_cast<const Run*>(values)[index], filled);
  }
}

/// This lane's two of the eight from `column` on.
__device__ inline float2 two_of(const Run (&runs)[2], int column) {
  return runs[column / run_width].pairs[column % run_width / 2 + lane() % 4];
}

/// Of this lane's upper and lower row.
__device__ inline float2 row_scales_at(const float* scales, int first_row, int rows) {
  const int upper = first_row + lane() / 4;
  return {__ldg(scales + min(upper, rows - 1)), __ldg(scales + min(upper + 8, rows - 1))};
}

/// x·(1 + tanh(argument))/2, by one special function where `silu` and `gelu` take two. Its error is about 2⁻¹¹ of x.
__device__ inline float quickly_gated(float x, float argument) {
  float tangent;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tangent) : "f"(argument));
  return fmaf(0.5F * x, tangent, 0.5F * x);
}

__device__ inline float quick_silu(float x) { return quickly_gated(x, 0.5F * x); }
__device__ inline float quick_gelu(float x) { return quickly_gated(x, gelu_argument(x)); }

/// Stores a warp's rows from `corner` on. `values_at` gives this lane's four of the eight columns of sums from one on.
template <class T, bool gated, class Values>
__device__ void store_rows(Shared& shared, const CUtensorMap& out, Corner corner, Values values_at) {
  const auto results_at = [&](int column) -> float4 {
    const float4 value = values_at(column);
    if constexpr (gated) {
      const float4 gate = values_at(run_width + column);
      return {value.x * quick_silu(gate.x), value.y * quick_silu(gate.y), value.z * quick_silu(gate.z),
              value.w * quick_silu(gate.w)};
    }
    return value;
  };
  const int offset = Shared::Outgoing::offset(lane() % 16, lane() / 16);
#pragma unroll
  for (int line = 0; line < (gated ? 1 : 2) * run_width / line_values; ++line) {
    Shared::Outgoing& buffer = shared.outgoing[ptx::warp()][line % 2];
    std::uint32_t pieces[line_values / 16][4];
#pragma unroll
    for (int pack = 0; pack < line_values / 8; ++pack) {
      const float4 four = results_at(line * line_values + 8 * pack);
      pieces[pack / 2][pack % 2 * 2] = ptx::pair_of<T>(four.x, four.y);
      pieces[pack / 2][pack % 2 * 2 + 1] = ptx::pair_of<T>(four.z, four.w);
    }
    ptx::finish_box_stores<1>();
#pragma unroll
    for (int pack = 0; pack < line_values / 8; pack += 2)
      ptx::store_pieces(buffer.at(offset, 0, pack), pieces[pack / 2]);
    ptx::start_box_store(out, corner.column + line * line_values, corner.row, &buffer);
  }
}

}  // namespace backlot::tensor::cuda::product
