#pragma once

#include "workers/tensor/cuda/hopper_launch.cuh"

/// What Hopper's products x · weightᵀ share: all but what becomes of a tile's sums.
///
/// A block takes 128 rows of x by two runs of 128 rows of the weight, with two warpgroups that multiply and one
/// that loads. The two blocks of a cluster take neighbouring rows of x, and each fetches one run for both. Clusters
/// stay, and load their next tile while they store the last.
namespace backlot::tensor::cuda::product {

using ptx::group_rows;
using ptx::group_warps;
using ptx::line_values;

constexpr int groups = 2;
constexpr int cluster_blocks = 2;
constexpr int tile_rows = groups * group_rows;
constexpr int run_width = 128;
constexpr int stages = 4;
constexpr int band_values = 10 << 20;  ///< Of x, which the L2 cache keeps while the weights pass.
constexpr int block = (groups + 1) * ptx::group_threads;

struct Factors {
  CUtensorMap x;
  CUtensorMap weight;
  CUtensorMap side_x;  ///< These two are in bf16.
  CUtensorMap side_weight;
  int side_depth;
  int rows;
  int depth;       ///< In units of 16 bits.
  int width;       ///< Of the result.
  int tile_width;  ///< Of the result too.
  int second_run;  ///< How many rows of the weight lie between the starts of a tile's runs.

  /// If it is `gated`, a tile's runs are values and their gates. False if the sizes do not fit.
  bool map(const Matrix& of_x, const Matrix& of_weight, bool gated) {
    rows = static_cast<int>(of_x.rows);
    depth = static_cast<int>(of_x.columns);
    width = static_cast<int>(of_weight.rows) / (gated ? 2 : 1);
    tile_width = gated ? run_width : 2 * run_width;
    second_run = gated ? width : run_width;
    return width % tile_width == 0 && of_x.map(x, tile_rows) && of_weight.map(weight, run_width);
  }
};

struct Stage {
  ptx::Buffer<tile_rows, line_values> x;
  ptx::Buffer<2 * run_width, line_values> weight;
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
__device__ void for_own_tiles(const Factors& factors, Visit visit) {
  const int band = blocks_for(band_values / factors.depth, cluster_blocks * tile_rows);
  const int down = blocks_for(factors.rows, cluster_blocks * tile_rows);
  const int across = factors.width / factors.tile_width;
  for (int tile = blockIdx.x / cluster_blocks; tile < down * across; tile += gridDim.x / cluster_blocks) {
    const int top = tile / (band * across) * band;
    const int height = min(band, down - top);
    const int in_band = tile - top * across;
    const int row = (top + in_band % height) * cluster_blocks + blockIdx.x % cluster_blocks;
    visit(Corner{row * tile_rows, in_band / height * factors.tile_width});
  }
}

template <bool sided, class Extra>
__device__ void load_tiles(Ring& ring, const Factors& factors, Extra extra) {
  const int run = blockIdx.x % cluster_blocks;
  unsigned step = 0;
  for_own_tiles(factors, [&](Corner corner) {
    const auto load = [&](const CUtensorMap& x, const CUtensorMap& weight, int whole_depth, bool with_extra) {
      for (int depth = 0; depth < whole_depth; depth += line_values, ++step) {
        Stage& stage = ring.stage[step % stages];
        ptx::Barrier& filled = ring.filled[step % stages];
        ring.emptied[step % stages].wait(step / stages - 1);
        if (with_extra && depth + line_values >= whole_depth) extra(corner, filled);
        filled.arrive_and_expect(sizeof(Stage));
        ptx::start_box_copy(&stage.x, x, depth, corner.row, filled);
        ptx::start_box_copy_to_both(stage.weight.at(0, run * run_width, 0), weight, depth,
                                    run * factors.second_run + corner.column, filled);
      }
    };
    load(factors.x, factors.weight, factors.depth, true);
    if constexpr (sided) load(factors.side_x, factors.side_weight, factors.side_depth, false);
  });
}

/// A warp's 16 rows of a tile of T's products.
template <class T>
using TileSums = std::conditional_t<std::is_integral_v<T>, int, float>[2 * run_width / 8][4];

/// Takes the ring's next stages. What `sums` held counts only if it `adds`.
template <class T, bool adds>
__device__ void sum_products(TileSums<T>& sums, Ring& ring, unsigned& step, int group, int whole_depth) {
  const auto release = [&](unsigned done) {
    if (lane() < cluster_blocks) ring.emptied[done % stages].arrive_in(lane());
  };
  for (int depth = 0; depth < whole_depth; depth += line_values, ++step) {
    const Stage& stage = ring.stage[step % stages];
    ring.filled[step % stages].wait(step / stages);
    const auto issue = [&] {
#pragma unroll
      for (int pack = 0; pack < line_values / pack_size; pack += 2) {
        ptx::start_product<T>(sums, ptx::operand_at(stage.x, group * group_rows, pack),
                              ptx::operand_at(stage.weight, 0, pack), adds || depth + pack > 0);
      }
    };
    ptx::start_products(issue, sums);
    ptx::finish_products<1>();
    if (depth > 0) release(step - 1);
  }
  ptx::finish_products(sums);
  release(step - 1);
}

template <class T, bool sided, class Begin>
__device__ void multiply_tiles(Ring& ring, const Factors& factors, int group, Begin begin) {
  unsigned step = 0;
  if constexpr (sided) {
    for_own_tiles(factors, [&](Corner corner) {
      const auto end = begin(corner);
      // One takes the other's registers, so neither may outlive a tile.
      TileSums<T> own{};
      TileSums<__nv_bfloat16> both;
      sum_products<T, false>(own, ring, step, group, factors.depth);
      end.scale(own, both);
      sum_products<__nv_bfloat16, true>(both, ring, step, group, factors.side_depth);
      end(both);
    });
  } else {
    TileSums<T> sums{};
    for_own_tiles(factors, [&](Corner corner) {
      const auto end = begin(corner);
      sum_products<T, false>(sums, ring, step, group, factors.depth);
      end(sums);
    });
  }
}

/// The whole of a kernel. `begin` is called with each tile's corner, so that what it loads arrives while the products
/// run. What it returns is then called with the sums. The loader calls `extra` with the corner and the barrier of the
/// tile's last stage. If the tile is deeper than the ring, the tile before has ended by then.
///
/// If it is `sided`, the ending's scale() first makes the sums into floats, and the side's products are added to those.
template <class T, bool sided = false, class Begin, class Extra>
__device__ void multiply(Ring& ring, const Factors& factors, Begin begin, Extra extra) {
  if (threadIdx.x < stages) {
    ring.filled[threadIdx.x].prepare(1);
    ring.emptied[threadIdx.x].prepare(cluster_blocks * groups * group_warps);
  }
  ptx::synchronise_cluster();
  if (const int group = ptx::warp() / group_warps; group < groups) {
    ptx::take_registers<232>();
    multiply_tiles<T, sided>(ring, factors, group, begin);
  } else {
    ptx::give_up_registers<40>();
    if (ptx::warp() % group_warps == 0 && ptx::elected()) load_tiles<sided>(ring, factors, extra);
  }
  __syncwarp();
  ptx::synchronise_cluster();  // The other block may still arrive at this one's barriers.
}

inline int grid() { return multiprocessors() / cluster_blocks * cluster_blocks; }

}  // namespace backlot::tensor::cuda::product
