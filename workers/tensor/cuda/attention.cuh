#pragma once

#include <climits>

#include "workers/tensor/cuda/ptx.cuh"

/// What the kernels of attention share. In all of them, a block takes some queries of one head through the tiles of
/// keys that they see, with an online softmax.
namespace backlot::tensor::cuda::attention {

constexpr int slots = TileTable::slots;
constexpr int sparse_head_size = 128;

inline bool ints_suffice(std::int64_t rows, int heads, int head_size) {
  return rows < 1 << 24 && rows * 3 * heads * (head_size / pack_size) <= INT_MAX;
}

inline bool fits(const AttendTiles& job) {
  return job.type == Type::bfloat16 && job.head_size == sparse_head_size &&
         ints_suffice(std::int64_t{job.tiles.count} * slots, job.heads, job.head_size);
}

/// A tile's rows in one register, since the kernels have none to spare.
struct Rows {
  int packed;

  __device__ static Rows from(int first, int count) { return {first << 7 | count}; }
  __device__ int first() const { return packed >> 7; }
  __device__ int count() const { return packed & 127; }
};

__device__ inline Rows rows_of(const TileTable& tiles, int tile) {
  const int first = tiles.starts[tile];
  return Rows::from(first, tiles.starts[tile + 1] - first);
}

/// A warp's band of 16 queries on its way through tiles of keys. A thread has two of the queries, an upper one
/// and a lower one 8 rows on, which it shares with three neighbours.
///
/// Weights are taken against a score that was once the query's highest. Any such score gives the same result, so it is
/// only raised when a weight grows too large: most tiles need no search for the highest, and no rescaling of `out`.
template <class T, int head_size>
class Band {
public:
  using Scores = ptx::Sums<slots>;
  using Weights = ptx::Operands<slots>;

  /// The layout of a product's result is that of its left operand, so the weights stay in registers.
  __device__ void weigh(Weights& weights, Scores& scores, int live_keys) {
    if (live_keys < slots) mask_padding(scores, live_keys);
    float sums[2];
    exponentiate(weights, sums, scores);
    if (__any_sync(whole_warp, !(sums[0] + sums[1] <= most_weight))) {
      raise_reference(scores);
      exponentiate(weights, sums, scores);
    }
    totals_[0] += sums[0];
    totals_[1] += sums[1];
  }

  /// To an array [rows, heads, head size]. The band starts at slot `first` of the tile that has these rows.
  __device__ void store(void* array, int heads, int head, Rows rows, int first) const {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const int slot = first + 8 * lower + lane() / 4;
      uint4* const row = static_cast<uint4*>(array) + ((rows.first() + slot) * heads + head) * (head_size / pack_size);
      const float inverse = __fdividef(1, lane_sum(totals_[lower], 4));
      const auto pair = [&](int eight) {
        return ptx::pair_of<T>(out[eight][2 * lower] * inverse, out[eight][2 * lower + 1] * inverse);
      };
#pragma unroll
      for (int eight = 0; eight < head_size / 8; eight += 2) {
        ptx::store_two_pieces(row + eight, pair(eight), pair(eight + 1), slot < rows.count());
      }
    }
  }

  ptx::Sums<head_size> out{};  ///< Of weights · values.

private:
  static_assert(head_size == 64 || head_size == 128);
  /// 1/√(head size), and log₂ e so that the softmax takes powers of two.
  static constexpr float score_scale = 1.44269504F / (head_size == 64 ? 8 : 11.3137085F);
  static constexpr float most_weight = 1 << 14;  ///< Within float16.

  __device__ static void mask_padding(Scores& scores, int live_keys) {
    const int beyond = live_keys - lane() % 4 * 2;
#pragma unroll
    for (int column = 0; column < slots / 4; ++column) {
      if (column / 2 * 8 + column % 2 < beyond) continue;
      scores[column / 2][column % 2] = scores[column / 2][column % 2 + 2] = -INFINITY;
    }
  }

  __device__ void exponentiate(Weights& weights, float (&sums)[2], const Scores& scores) const {
#pragma unroll
    for (int piece = 0; piece < slots / 4; ++piece) {
      const int lower = piece % 2;
      const float left = ptx::power_of_two(fmaf(scores[piece / 2][2 * lower], score_scale, shifts_[lower]));
      const float right = ptx::power_of_two(fmaf(scores[piece / 2][2 * lower + 1], score_scale, shifts_[lower]));
      sums[lower] = piece < 2 ? left + right : sums[lower] + (left + right);
      weights[piece / 4][piece % 4] = ptx::pair_of<T>(left, right);
    }
  }

  /// A tile has at least one key, so a shift is finite from the first tile on.
  __device__ void raise_reference(const Scores& scores) {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      float highest = -INFINITY;
#pragma unroll
      for (int i = 0; i < slots / 4; ++i) highest = fmaxf(highest, scores[i / 2][2 * lower + i % 2]);
      const float shift = fminf(shifts_[lower], -lane_max(highest, 4) * score_scale);
      const float shrink = ptx::power_of_two(shift - shifts_[lower]);
      shifts_[lower] = shift;
      totals_[lower] *= shrink;
#pragma unroll
      for (int i = 0; i < head_size / 4; ++i) out[i / 2][2 * lower + i % 2] *= shrink;
    }
  }

  float shifts_[2]{INFINITY, INFINITY};  ///< Added to scaled scores. The first tile overflows, and so sets them.
  float totals_[2]{};                    ///< Of this lane's weights.
};

/// A block's query tile, and the tiles that it sees.
class SparseTask {
public:
  /// Prefix tiles see every tile and take the longest, so all heads' go first. The rest go head by head, so that the
  /// blocks which run together find their keys and values in the L2 cache.
  __device__ explicit SparseTask(const AttendTiles& job)
      : job_{job},
        list_{static_cast<int>(blockIdx.x) - (job.skips_prefix ? 0 : job.heads * job.tiles.prefix)},
        head_{in_prefix() ? static_cast<int>(blockIdx.x) / job.tiles.prefix : list_ / video_tiles()} {}

  __device__ int head() const { return head_; }
  __device__ Rows own_rows() const {
    return rows_of(job_.tiles,
                   in_prefix() ? blockIdx.x % job_.tiles.prefix : job_.tiles.prefix + list_ % video_tiles());
  }
  __device__ int steps() const { return in_prefix() ? job_.tiles.count : job_.tiles.prefix + job_.tiles.kept; }

  /// For each step in turn. Each lane looks one tile up, so the warp waits for memory once in 32 steps.
  __device__ Rows seen_rows(int step) {
    const TileTable& tiles = job_.tiles;
    if (step % warp_size == 0) {
      const int mine = min(step + lane(), steps() - 1);
      const bool listed = !in_prefix() && mine >= tiles.prefix;
      ahead_ = rows_of(tiles, listed ? job_.chosen[list_ * tiles.kept + mine - tiles.prefix] : mine);
    }
    return {__shfl_sync(whole_warp, ahead_.packed, step % warp_size)};
  }

private:
  __device__ bool in_prefix() const { return list_ < 0; }
  __device__ int video_tiles() const { return job_.tiles.count - job_.tiles.prefix; }

  const AttendTiles& job_;
  int list_;  ///< Among the lists of chosen tiles.
  int head_;
  Rows ahead_{};
};

}  // namespace backlot::tensor::cuda::attention
