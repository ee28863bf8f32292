// All that lies between two convolutions of a video, in one pass.

#include "workers/tensor/cuda/common.cuh"
#include "workers/tensor/winograd.hpp"

namespace backlot::tensor::cuda {
namespace {

constexpr int block = 256;
constexpr int max_grid_side = 65535;

__device__ void add(Pack<float>& sum, const Pack<float>& more) {
#pragma unroll
  for (int i = 0; i < pack_size; ++i) sum.at[i] += more.at[i];
}

__device__ void activate(Pack<float>& values, float inverse_norm) {
#pragma unroll
  for (float& value : values.at) value = silu(value * inverse_norm);
}

/// A voxel's channels lie across blockDim.x neighbouring lanes, `count` packs in each. The grid is [x, y, frame].
template <class T, int count>
__global__ void __launch_bounds__(block) settle_voxels(const __grid_constant__ SettleVoxels job) {
  const int packs = count * blockDim.x;
  const int own = blockIdx.x * blockDim.y + threadIdx.y;
  const bool live = own < job.width;  // The others repeat the last voxel, so that a whole warp shuffles.
  const int x = min(own, job.width - 1);
  const std::int64_t first = ((std::int64_t{blockIdx.z} * job.height + blockIdx.y) * job.width + x) * packs;

  Pack<float> sums[count];
  float squares = 0;
#pragma unroll
  for (int k = 0; k < count; ++k) {
    const int pack = k * blockDim.x + threadIdx.x;
    sums[k] = load<T>(job.values, first + pack);
    if (job.skip) add(sums[k], load<T>(job.skip, first + pack));
    if (job.bias) add(sums[k], load<float>(job.bias, pack));
    squares += sum_of_squares(sums[k]);
  }
  const float inverse = rsqrtf(lane_sum(squares, blockDim.x) / job.channels + job.epsilon);
  if (!live) return;

  const std::int64_t first_out =
      (blockIdx.z * job.out_frame_stride + blockIdx.y * job.out_row_stride) / pack_size + x * packs;
#pragma unroll
  for (int k = 0; k < count; ++k) {
    const int pack = k * blockDim.x + threadIdx.x;
    if (job.total) store<T>(job.total, first + pack, sums[k]);
    if (job.epsilon > 0) activate(sums[k], inverse);
    store<T>(job.out, first_out + pack, sums[k]);
  }
}

/// The sum of the packs, each times its weight. The compiler knows the weights, and leaves the zeros out.
template <int count>
__device__ Pack<float> weighted_sum(const float (&weights)[count], const Pack<float> (&packs)[count]) {
  Pack<float> sum{};
#pragma unroll
  for (int j = 0; j < count; ++j) {
    if (weights[j] == 0) continue;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) sum.at[i] = fmaf(weights[j], packs[j].at[i], sum.at[i]);
  }
  return sum;
}

constexpr int band_block = 128;

/// The same where bands come or go. A thread goes down its column, since a band needs a row of each neighbour.
template <int count, bool from_bands, bool to_bands>
__global__ void __launch_bounds__(band_block) settle_bands(const __grid_constant__ SettleVoxels job) {
  using T = __nv_bfloat16;
  constexpr int rows = winograd::outputs;
  constexpr int products = winograd::products;
  constexpr winograd::Matrices matrices;
  const int packs = count * blockDim.x;
  const int own = blockIdx.x * blockDim.y + threadIdx.y;
  const bool live = own < job.width;
  const int x = min(own, job.width - 1);
  const int bands = job.height / rows;
  const auto pack = [](int k) { return k * blockDim.x + threadIdx.x; };
  const auto in_rows = [&](int y, int k) {
    return ((std::int64_t{blockIdx.y} * job.height + y) * job.width + x) * packs + pack(k);
  };
  const auto out_row = [&](int y) { return (blockIdx.y * job.out_frame_stride + y * job.out_row_stride) / pack_size; };

  Pack<float> window[count][products]{};  // The rows of the band before, with one above and one below.
  const auto store_band = [&](int band) {
#pragma unroll
    for (int i = 0; i < count * products; ++i) {
      const Pack<float> value = weighted_sum(matrices.of_inputs[i % products], window[i / products]);
      if (live)
        store<__half>(job.out, out_row(band) + (x * products + i % products) * packs + pack(i / products), value);
    }
  };

  for (int band = 0; band < bands; ++band) {
    Pack<float> sums[count][rows];
#pragma unroll
    for (int k = 0; k < count; ++k) {
      const Pack<float> bias = job.bias ? load<float>(job.bias, pack(k)) : Pack<float>{};
      Pack<float> scale{};
      Pack<float> given[products];
      if constexpr (from_bands) {
        const std::int64_t voxel = (std::int64_t{blockIdx.y} * bands + band) * job.width + x;
        scale = load<float>(job.band_scales, pack(k));
#pragma unroll
        for (int j = 0; j < products; ++j)
          given[j] = load<__half>(job.values, (voxel * products + j) * packs + pack(k));
      }
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        Pack<float>& sum = sums[k][row];
        sum = from_bands ? weighted_sum(matrices.of_products[row], given)
                         : load<T>(job.values, in_rows(band * rows + row, k));
#pragma unroll
        for (int i = 0; i < pack_size; ++i) sum.at[i] = fmaf(sum.at[i], from_bands ? scale.at[i] : 1, bias.at[i]);
      }
    }
    if (job.skip) {
#pragma unroll
      for (int i = 0; i < count * rows; ++i)
        add(sums[i / rows][i % rows], load<T>(job.skip, in_rows(band * rows + i % rows, i / rows)));
    }

#pragma unroll
    for (int row = 0; row < rows; ++row) {
      float squares = 0;
#pragma unroll
      for (int k = 0; k < count; ++k) squares += sum_of_squares(sums[k][row]);
      const float inverse = rsqrtf(lane_sum(squares, blockDim.x) / job.channels + job.epsilon);
#pragma unroll
      for (int k = 0; k < count; ++k) {
        if (job.total && live) store<T>(job.total, in_rows(band * rows + row, k), sums[k][row]);
        if (job.epsilon > 0) activate(sums[k][row], inverse);
        if (!to_bands && live) store<T>(job.out, out_row(band * rows + row) + x * packs + pack(k), sums[k][row]);
      }
    }
    if constexpr (to_bands) {
#pragma unroll
      for (int k = 0; k < count; ++k) window[k][products - 1] = sums[k][0];
      if (band > 0) store_band(band - 1);
#pragma unroll
      for (int k = 0; k < count; ++k) {
        window[k][0] = window[k][rows];
        if (band == 0 && job.mirrors) window[k][0] = sums[k][1];
#pragma unroll
        for (int row = 0; row < rows; ++row) window[k][1 + row] = sums[k][row];
      }
    }
  }
  if constexpr (to_bands) {
#pragma unroll
    for (int k = 0; k < count; ++k) {
      window[k][products - 1] = {};
      if (job.mirrors) window[k][products - 1] = window[k][rows - 1];
    }
    store_band(bands - 1);
  }
}

template <int count>
bool start_settling_bands(const SettleVoxels& job, void* stream) {
  const int lanes = job.channels / pack_size / count;
  const auto kernel = !job.band_scales ? settle_bands<count, false, true>
                      : job.to_bands   ? settle_bands<count, true, true>
                                       : settle_bands<count, true, false>;
  return start(kernel, dim3(blocks_for(job.width, band_block / lanes), job.frames), dim3(lanes, band_block / lanes),
               job, stream);
}

/// A thread for each pack of a row of the result.
template <class T>
__global__ void unfold_voxels(const __grid_constant__ UnfoldVoxels job) {
  const int packs = job.channels / pack_size;
  const int in_row = blockIdx.x * block + threadIdx.x;
  if (in_row >= job.width * packs) return;
  const int frame = blockIdx.z;
  const int y = blockIdx.y;
  const int time = job.time_stride;
  const int space = job.space_stride;

  // The voxels that one spreads over along x lie side by side on both sides.
  const int run = space * packs;
  const int within = (frame % time * space + y % space) * run + in_row % run;
  const std::int64_t voxel =
      (std::int64_t{frame / time} * (job.height / space) + y / space) * (job.width / space) + in_row / run;
  Pack<float> sum = load<T>(job.values, voxel * time * space * run + within);
  add(sum, load<float>(job.bias, within));
  store<T>(job.out, (std::int64_t{frame} * job.height + y) * job.width * packs + in_row, sum);
}

template <class Job>
bool fits_the_grid(const Job& job) {
  return job.frames > 0 && job.frames <= max_grid_side && job.height <= max_grid_side && job.channels % pack_size == 0;
}

}  // namespace

bool launch(const SettleVoxels& job, void* stream) {
  const int packs = job.channels / pack_size;
  if (!fits_the_grid(job) || 8 * warp_size % packs != 0) return false;
  if (job.band_scales || job.to_bands) {
    if (job.type != Type::bfloat16 || packs > 2 * warp_size) return false;
    return packs > warp_size ? start_settling_bands<2>(job, stream) : start_settling_bands<1>(job, stream);
  }
  const int count = blocks_for(packs, warp_size) * (packs == 16 || packs == warp_size ? 2 : 1);
  const dim3 threads(packs / count, block / (packs / count));
  const dim3 grid(blocks_for(job.width, threads.y), job.height, job.frames);
  return with_type(job.type, [&](auto zero) {
    using T = decltype(zero);
    const auto kernel = count == 1   ? settle_voxels<T, 1>
                        : count == 2 ? settle_voxels<T, 2>
                        : count == 4 ? settle_voxels<T, 4>
                                     : settle_voxels<T, 8>;
    return start(kernel, grid, threads, job, stream);
  });
}

bool launch(const UnfoldVoxels& job, void* stream) {
  if (!fits_the_grid(job)) return false;
  const dim3 grid(blocks_for(job.width * job.channels / pack_size, block), job.height, job.frames);
  return with_type(job.type, [&](auto zero) { return start(unfold_voxels<decltype(zero)>, grid, block, job, stream); });
}

}  // namespace backlot::tensor::cuda
