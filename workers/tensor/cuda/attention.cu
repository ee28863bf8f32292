// Block-sparse attention for every GPU from sm_80 on.
//
// Every warp has to read all of the keys and values from shared memory, whose bandwidth would be the limit, so there
// are only two warps, of 32 queries each. Four blocks fit on a Hopper multiprocessor. Keys and values take turns: one
// buffer fills while the other is used.

#include "workers/tensor/cuda/attention.cuh"

namespace backlot::tensor::cuda {
namespace {

using namespace attention;

constexpr int block = 2 * warp_size;
constexpr int bands = 2;  ///< Of 16 queries, for each warp.
constexpr int head_size = sparse_head_size;

using Buffer = ptx::Buffer<slots, head_size>;
using Band = attention::Band<__nv_bfloat16, head_size>;

/// One head of a tile. Eight neighbouring threads take one line. Slots beyond the tile's rows become zeros.
__device__ void start_loading(Buffer& buffer, const AttendTiles& job, int head, Rows rows) {
  const int row = threadIdx.x / 8;
  const int pack = threadIdx.x % 8;
  const int offset = Buffer::offset(row, pack);
#pragma unroll
  for (int down = 0; down < slots; down += block / 8) {
    // An int would spill.
    const unsigned index = ((rows.first() + row + down) * 3 * job.heads + head) * (head_size / pack_size) + pack;
    const uint4* const from = static_cast<const uint4*>(job.qkv) + index;
    const bool live = down < rows.count() - row;
    ptx::start_copy(buffer.at(offset, down, 0), from, live);
    ptx::start_copy(buffer.at(offset, down, 8), from + 8, live);
  }
}

/// Once this returns, the buffer that was filling may be read, and the one that was being read may be filled.
__device__ void change_turns() {
  ptx::finish_copies();
  __syncthreads();
}

__device__ int first_query() { return threadIdx.x / warp_size * bands * 16; }

/// scores += queries · keysᵀ
__device__ void add_scores(Band::Scores (&scores)[bands], Buffer& queries, Buffer& keys) {
  const int query_offset = Buffer::offset(first_query() + lane() % 16, lane() / 16);
  const int key_offset = Buffer::offset(lane() / 16 * 8 + lane() % 8, lane() / 8 % 2);
#pragma unroll
  for (int pack = 0; pack < head_size / 8; pack += 2) {
    std::uint32_t q[bands][4];
#pragma unroll
    for (int band = 0; band < bands; ++band) ptx::load_pieces(q[band], queries.at(query_offset, 16 * band, pack));
#pragma unroll
    for (int eight = 0; eight < slots / 8; eight += 2) {
      std::uint32_t k[4];
      ptx::load_pieces(k, keys.at(key_offset, 8 * eight, pack));
#pragma unroll
      for (int band = 0; band < bands; ++band) {
        ptx::multiply_add(scores[band][eight], q[band], k[0], k[1]);
        ptx::multiply_add(scores[band][eight + 1], q[band], k[2], k[3]);
      }
    }
  }
}

/// out += weights · values
__device__ void add_values(Band (&mine)[bands], const Band::Weights (&weights)[bands], Buffer& values) {
  const int offset = Buffer::offset(lane() % 16, lane() / 16);
#pragma unroll
  for (int eight = 0; eight < slots / 8; eight += 2) {
#pragma unroll
    for (int pack = 0; pack < head_size / 8; pack += 2) {
      std::uint32_t v[4];
      ptx::load_transposed(v, values.at(offset, 8 * eight, pack));
#pragma unroll
      for (int band = 0; band < bands; ++band) {
        ptx::multiply_add(mine[band].out[pack], weights[band][eight / 2], v[0], v[1]);
        ptx::multiply_add(mine[band].out[pack + 1], weights[band][eight / 2], v[2], v[3]);
      }
    }
  }
}

__global__ void __launch_bounds__(block, 4) attend_tiles(const __grid_constant__ AttendTiles job) {
  __shared__ Buffer queries, keys, values;
  SparseTask task{job};
  const int head = task.head();
  Rows seen = task.seen_rows(0);
  start_loading(queries, job, head, task.own_rows());
  start_loading(keys, job, job.heads + head, seen);

  Band mine[bands];
  int step = 0;
  do {
    change_turns();
    start_loading(values, job, 2 * job.heads + head, seen);
    Band::Scores scores[bands]{};
    add_scores(scores, queries, keys);
    const int live_keys = seen.count();

    change_turns();
    if (++step < task.steps()) {
      seen = task.seen_rows(step);
      start_loading(keys, job, job.heads + head, seen);
    }
    Band::Weights weights[bands];
#pragma unroll
    for (int band = 0; band < bands; ++band) mine[band].weigh(weights[band], scores[band], live_keys);
    add_values(mine, weights, values);
  } while (step < task.steps());

#pragma unroll
  for (int band = 0; band < bands; ++band) {
    mine[band].store(job.out, job.heads, head, task.own_rows(), first_query() + 16 * band);
  }
}

}  // namespace

bool launch(const AttendTiles& job, void* stream) {
  return fits(job) && start(attend_tiles, job.heads * job.tiles.count, block, job, stream);
}

}  // namespace backlot::tensor::cuda
