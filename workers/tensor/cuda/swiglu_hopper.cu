// A feed-forward layer's first product with its SwiGLU, for Hopper. The product's result, the widest array in a block,
// never reaches memory.
//
// A block takes 128 rows by 128 values and their 128 gates, with two warpgroups that multiply and one warp that loads.
// The two blocks of a cluster take neighbouring rows, and each fetches half of the weights for both. Clusters stay, and
// load their next tile while they store the last.

#include "workers/tensor/cuda/hopper_launch.cuh"

namespace backlot::tensor::cuda {
namespace {

using ptx::group_rows;
using ptx::group_warps;
using ptx::line_values;

constexpr int groups = 2;
constexpr int cluster_blocks = 2;
constexpr int tile_rows = groups * group_rows;
constexpr int tile_width = 128;
constexpr int stages = 4;
constexpr int band_values = 10 << 20;  ///< Of x, which the L2 cache keeps while the weights pass.
constexpr int block = groups * ptx::group_threads + warp_size;

struct Mapped {
  CUtensorMap x;
  CUtensorMap weight;
  SwiGluProduct job;
};

struct Stage {
  ptx::Buffer<tile_rows, line_values> x;
  ptx::Buffer<2 * tile_width, line_values> weight;
};

struct Ring {
  Stage stage[stages];
  ptx::Barrier filled[stages];
  ptx::Barrier emptied[stages];
};

struct Corner {
  int row;
  int column;
};

/// Calls `visit` for this block's tiles. The clusters cross a band of rows together.
template <class Visit>
__device__ void for_own_tiles(const Mapped& mapped, Visit visit) {
  const int band = blocks_for(band_values / mapped.job.depth, cluster_blocks * tile_rows);
  const int down = blocks_for(mapped.job.rows, cluster_blocks * tile_rows);
  const int across = mapped.job.width / tile_width;
  for (int tile = blockIdx.x / cluster_blocks; tile < down * across; tile += gridDim.x / cluster_blocks) {
    const int top = tile / (band * across) * band;
    const int height = min(band, down - top);
    const int in_band = tile - top * across;
    const int row = (top + in_band % height) * cluster_blocks + blockIdx.x % cluster_blocks;
    visit(Corner{row * tile_rows, in_band / height * tile_width});
  }
}

__device__ void load_tiles(Ring& ring, const Mapped& mapped) {
  const int half = blockIdx.x % cluster_blocks;
  unsigned step = 0;
  for_own_tiles(mapped, [&](Corner corner) {
    for (int depth = 0; depth < mapped.job.depth; depth += line_values, ++step) {
      Stage& stage = ring.stage[step % stages];
      ptx::Barrier& filled = ring.filled[step % stages];
      ring.emptied[step % stages].wait(step / stages - 1);
      filled.arrive_and_expect(sizeof(Stage));
      ptx::start_box_copy(&stage.x, mapped.x, depth, corner.row, filled);
      ptx::start_box_copy_to_both(stage.weight.at(0, half * tile_width, 0), mapped.weight, depth,
                                  half * mapped.job.width + corner.column, filled);
    }
  });
}

/// Of a tile's values and then its gates, spread over a warp's lanes. They arrive while the products run.
template <class T>
class Biases {
public:
  __device__ Biases(const SwiGluProduct& job, Corner corner) {
    if (!job.bias) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int first = i / 2 * job.width + corner.column + i % 2 * 2 * warp_size;
      pairs_[i] = __ldg(static_cast<const std::uint32_t*>(job.bias) + first / 2 + lane());
    }
  }

  /// This lane's two of the eight from `column` on.
  __device__ float2 at(int column) const {
    const std::uint32_t bits = __shfl_sync(whole_warp, pairs_[column / 2 / warp_size], column / 2 + lane() % 4);
    T pair[2];
    memcpy(pair, &bits, sizeof pair);
    return {static_cast<float>(pair[0]), static_cast<float>(pair[1])};
  }

private:
  std::uint32_t pairs_[4]{};
};

template <class T>
__device__ void store_tile(const ptx::Sums<2 * tile_width>& sums, const Biases<T>& biases, const SwiGluProduct& job,
                           Corner corner) {
  const int upper = corner.row + threadIdx.x / warp_size * 16 + lane() / 4;
  T* const out = static_cast<T*>(job.out) + std::int64_t{upper} * job.width + corner.column;
#pragma unroll
  for (int column = 0; column < tile_width; column += 16) {
    std::uint32_t pairs[2][2];
#pragma unroll
    for (int right = 0; right < 2; ++right) {
      const int first = column + 8 * right;
      const float2 value_bias = biases.at(first);
      const float2 gate_bias = biases.at(tile_width + first);
#pragma unroll
      for (int lower = 0; lower < 2; ++lower) {
        const float* const value = &sums[first / 8][2 * lower];
        const float* const gate = &sums[(tile_width + first) / 8][2 * lower];
        pairs[lower][right] = ptx::pair_of<T>((value[0] + value_bias.x) * silu(gate[0] + gate_bias.x),
                                              (value[1] + value_bias.y) * silu(gate[1] + gate_bias.y));
      }
    }
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      ptx::store_two_pieces(out + 8 * lower * job.width + column, pairs[lower][0], pairs[lower][1],
                            upper + 8 * lower < job.rows);
    }
  }
}

template <class T>
__device__ void multiply_tiles(Ring& ring, const Mapped& mapped, int group) {
  const auto release = [&](unsigned step) {
    if (lane() < cluster_blocks) ring.emptied[step % stages].arrive_in(lane());
  };
  ptx::Sums<2 * tile_width> sums{};
  unsigned step = 0;
  for_own_tiles(mapped, [&](Corner corner) {
    const Biases<T> biases{mapped.job, corner};
    for (int depth = 0; depth < mapped.job.depth; depth += line_values, ++step) {
      const Stage& stage = ring.stage[step % stages];
      ring.filled[step % stages].wait(step / stages);
      const auto issue = [&] {
#pragma unroll
        for (int pack = 0; pack < line_values / pack_size; pack += 2) {
          ptx::start_product<T>(sums, ptx::operand_at(stage.x, group * group_rows, pack),
                                ptx::operand_at(stage.weight, 0, pack), depth + pack > 0);
        }
      };
      ptx::start_products(issue, sums);
      ptx::finish_products<1>();
      if (depth > 0) release(step - 1);
    }
    ptx::finish_products(sums);
    release(step - 1);
    store_tile(sums, biases, mapped.job, corner);
  });
}

template <class T>
__global__ void __cluster_dims__(cluster_blocks) __launch_bounds__(block, 1)
    swiglu_product(const __grid_constant__ Mapped mapped) {
  Ring& ring = ptx::aligned_shared<Ring>();
  if (threadIdx.x < stages) {
    ring.filled[threadIdx.x].prepare(1);
    ring.emptied[threadIdx.x].prepare(cluster_blocks * groups * group_warps);
  }
  ptx::synchronise_cluster();
  if (const int group = ptx::warp() / group_warps; group < groups) {
    multiply_tiles<T>(ring, mapped, group);
  } else if (ptx::elected()) {
    load_tiles(ring, mapped);
  }
  __syncwarp();
  ptx::synchronise_cluster();  // The other block may still arrive at this one's barriers.
}

}  // namespace

bool launch(const SwiGluProduct& job, void* stream) {
  const Matrix x{job.x, job.rows, job.depth};
  const Matrix weight{job.weight, 2 * job.width, job.depth};
  const bool narrow = job.type == Type::bfloat16 || job.type == Type::float16;
  if (!on_hopper() || !narrow || job.width % tile_width != 0) return false;
  Mapped mapped{{}, {}, job};
  if (!x.map(mapped.x, tile_rows) || !weight.map(mapped.weight, tile_width)) return false;
  const auto kernel = job.type == Type::float16 ? swiglu_product<__half> : swiglu_product<__nv_bfloat16>;
  return start_with<Ring>(kernel, multiprocessors() / cluster_blocks * cluster_blocks, block, mapped, stream);
}

}  // namespace backlot::tensor::cuda
