// A product with an adapter's beside it, for Hopper. The two meet in the tensor cores' sums, so the adapter costs no
// pass over the result, and is not lost to its rounding.

#include "workers/tensor/cuda/product_ending.cuh"

namespace backlot::tensor::cuda {
namespace {

using namespace product;
using Half = __nv_bfloat16;

struct Mapped {
  Factors factors;
  CUtensorMap out;
  SideProduct job;
};

template <class T, bool gated>
class Ending {
public:
  static constexpr bool scaled = !std::is_same_v<T, Half>;

  __device__ Ending(Shared& shared, const Mapped& mapped, Corner tile)
      : shared_{shared}, mapped_{mapped}, corner_{tile.row + ptx::warp() * warp_rows, tile.column} {
    if (scaled) rows_ = row_scales_at(mapped.job.x_scales, corner_.row, mapped.job.rows);
  }

  __device__ void scale(const TileSums<T>& from, TileSums<Half>& to) const {
#pragma unroll
    for (int eight = 0; eight < 2 * run_width / 8; ++eight) {
      const float2 columns = scaled ? two_of(shared_.scales, 8 * eight) : float2{};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto sum = static_cast<float>(from[eight][i]);
        to[eight][i] = scaled ? sum * (i < 2 ? rows_.x : rows_.y) * (i % 2 == 0 ? columns.x : columns.y) : sum;
      }
    }
  }

  __device__ void operator()(const TileSums<Half>& sums) const {
    store_rows<Half, gated>(shared_, mapped_.out, corner_, [&](int column) -> float4 {
      const float* const sum = sums[column / 8];
      return {sum[0], sum[1], sum[2], sum[3]};
    });
  }

private:
  Shared& shared_;
  const Mapped& mapped_;
  Corner corner_;  ///< Of this warp's rows.
  float2 rows_{};
};

template <class T, bool gated>
__global__ void __cluster_dims__(cluster_blocks) __launch_bounds__(block, 1)
    side_product(const __grid_constant__ Mapped mapped) {
  Shared& shared = ptx::aligned_shared<Shared>();
  const auto begin = [&](Corner corner) { return Ending<T, gated>{shared, mapped, corner}; };
  const auto load_scales = [&](Corner corner, ptx::Barrier& filled) {
    if (Ending<T, gated>::scaled)
      start_runs_copy(shared.scales, mapped.job.weight_scales, mapped.factors, corner, filled);
  };
  multiply<T, true>(shared.ring, mapped.factors, begin, load_scales);
  ptx::finish_box_stores<0>();
}

template <class T>
bool start_multiplying(const Mapped& mapped, void* stream) {
  return start_with<Shared>(mapped.job.swiglu ? side_product<T, true> : side_product<T, false>, grid(), block, mapped,
                            stream);
}

}  // namespace

bool launch(const SideProduct& job, void* stream) {
  const int depth = job.rounding == Rounding::none ? job.depth : job.depth / 2;
  if (!on_hopper() || job.depth % 2 != 0 || depth <= stages * line_values) return false;
  Mapped mapped{{}, {}, job};
  Factors& factors = mapped.factors;
  factors.side_depth = job.rank;
  if (!factors.map({job.x, job.rows, depth}, {job.weight, job.outputs, depth}, job.swiglu) ||
      !Matrix{job.side_x, job.rows, job.rank}.map(factors.side_x, tile_rows) ||
      !Matrix{job.side_weight, job.outputs, job.rank}.map(factors.side_weight, run_width) ||
      !Matrix{job.out, job.rows, factors.width}.map(mapped.out, warp_rows)) {
    return false;
  }
  if (job.rounding == Rounding::int8) return start_multiplying<std::int8_t>(mapped, stream);
  if (job.rounding == Rounding::float8) return start_multiplying<ptx::Float8>(mapped, stream);
  return start_multiplying<Half>(mapped, stream);
}

}  // namespace backlot::tensor::cuda
