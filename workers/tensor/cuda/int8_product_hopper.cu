// A product of INT8 values for Hopper, with its scales, its bias and its activation.

#include "workers/tensor/cuda/product_ending.cuh"

namespace backlot::tensor::cuda {
namespace {

using namespace product;

struct Mapped {
  Factors factors;
  CUtensorMap out;
  Int8Product job;
};

template <class T, Activation activation, bool biased>
__global__ void __cluster_dims__(cluster_blocks) __launch_bounds__(block, 1)
    int8_product(const __grid_constant__ Mapped mapped) {
  Shared& shared = ptx::aligned_shared<Shared>();
  const auto begin = [&](Corner tile) {
    const Corner corner{tile.row + ptx::warp() * warp_rows, tile.column};
    const float2 rows = row_scales_at(mapped.job.x_scales, corner.row, mapped.job.rows);
    return [&shared, &mapped, corner, rows](const TileSums<std::int8_t>& sums) {
      store_rows<T, activation == Activation::swiglu>(shared, mapped.out, corner, [&](int column) -> float4 {
        const float2 scale = two_of(shared.scales, column);
        const float2 bias = biased ? two_of(shared.biases, column) : float2{};
        const int* const sum = sums[column / 8];
        const auto result = [](float value) { return activation == Activation::gelu ? quick_gelu(value) : value; };
        return {result(fmaf(sum[0] * rows.x, scale.x, bias.x)), result(fmaf(sum[1] * rows.x, scale.y, bias.y)),
                result(fmaf(sum[2] * rows.y, scale.x, bias.x)), result(fmaf(sum[3] * rows.y, scale.y, bias.y))};
      });
    };
  };
  const auto load_scales = [&](Corner corner, ptx::Barrier& filled) {
    start_runs_copy(shared.scales, mapped.job.weight_scales, mapped.factors, corner, filled);
    if (biased) start_runs_copy(shared.biases, mapped.job.bias, mapped.factors, corner, filled);
  };
  multiply<std::int8_t>(shared.ring, mapped.factors, begin, load_scales);
  ptx::finish_box_stores<0>();
}

/// With no activation, or that one.
template <class T, bool biased, Activation other>
bool start_multiplying(const Mapped& mapped, void* stream) {
  const Activation activation = mapped.job.activation;
  const auto kernel = activation == other ? int8_product<T, other, biased> : int8_product<T, Activation::none, biased>;
  return (activation == other || activation == Activation::none) &&
         start_with<Shared>(kernel, grid(), block, mapped, stream);
}

}  // namespace

// The forms that the models have.
bool launch(const Int8Product& job, void* stream) {
  if (!on_hopper() || job.depth % 2 != 0 || job.depth <= stages * ptx::line_bytes) return false;
  Mapped mapped{{}, {}, job};
  if (!mapped.factors.map({job.x, job.rows, job.depth / 2}, {job.weight, job.outputs, job.depth / 2},
                          job.activation == Activation::swiglu) ||
      !Matrix{job.out, job.rows, mapped.factors.width}.map(mapped.out, warp_rows)) {
    return false;
  }
  if (job.type == Type::float16) return job.bias && start_multiplying<__half, true, Activation::swiglu>(mapped, stream);
  return job.type == Type::bfloat16 &&
         (job.bias ? start_multiplying<__nv_bfloat16, true, Activation::gelu>(mapped, stream)
                   : start_multiplying<__nv_bfloat16, false, Activation::swiglu>(mapped, stream));
}

}  // namespace backlot::tensor::cuda
