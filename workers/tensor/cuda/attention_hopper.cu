// Attention for Hopper, dense and block-sparse.
//
// A block's last warpgroup has the copy engine fill a ring of stages with keys and values. Each of its others takes 64
// queries through them. Several of those share a multiprocessor, so that one's softmax runs beside another's products.
// In dense attention they are in one block, and share its ring. In sparse attention each has a block, and reads its own
// tiles from the L2 cache, so short tiles are copied in short boxes.

#include "workers/tensor/cuda/attention.cuh"
#include "workers/tensor/cuda/hopper_launch.cuh"

namespace backlot::tensor::cuda {
namespace {

using namespace attention;
using ptx::group_threads;
using ptx::group_warps;
using ptx::line_values;
using ptx::Lying;

static_assert(ptx::group_rows == slots);

/// A warpgroup's queries, and all keys of their sequence. Its members are those of SparseTask.
template <int groups>
class DenseTask {
public:
  __device__ explicit DenseTask(const AttendRows& job) : length_{job.length}, queries_{job.queries} {}

  __device__ int head() const { return blockIdx.y; }
  __device__ Rows own_rows() const { return tile(blockIdx.x * groups + threadIdx.x / group_threads, queries_); }
  __device__ int steps() const { return blocks_for(length_, slots); }
  __device__ Rows seen_rows(int step) const { return tile(step, length_); }

private:
  __device__ Rows tile(int index, int end) const {
    const int first = min(index * slots, end);
    return Rows::from(blockIdx.z * length_ + first, min(slots, end - first));
  }

  int length_;
  int queries_;
};

template <class T, int size>
struct Dense {
  static constexpr int head_size = size;
  static constexpr int groups = 3;       ///< That attend, in a block.
  static constexpr int blocks = 1;       ///< On a multiprocessor.
  static constexpr int registers = 160;  ///< Of a thread that attends.
  static constexpr int stages = 6;
  static constexpr int box_step = slots;
  static constexpr int held_channels = std::min(size, 80);  ///< Of a query, in registers.
  using Value = T;
  using Job = AttendRows;
  using Task = DenseTask<groups>;
};

struct Sparse {
  static constexpr int head_size = sparse_head_size;
  static constexpr int groups = 1;
  static constexpr int blocks = 2;
  static constexpr int registers = 224;
  static constexpr int stages = 3;
  static constexpr int box_step = 16;
  static constexpr int held_channels = head_size;
  using Value = __nv_bfloat16;
  using Job = AttendTiles;
  using Task = SparseTask;
};

constexpr int loader_registers = 32;

template <class Shape>
struct Mapped {
  CUtensorMap boxes[slots / Shape::box_step];  ///< Of box_step rows, twice that, and so on.
  typename Shape::Job job;
};

using QueryBuffer = ptx::Buffer<slots, line_values>;

enum Part { keys, values };

/// A step's stage holds its keys and the values of the step before, whose products run together.
template <class Shape>
struct Ring {
  using Buffer = ptx::Buffer<slots, Shape::head_size>;

  Buffer buffers[2][Shape::stages];  ///< By Part.
  QueryBuffer queries[Shape::groups];
  ptx::Barrier filled[Shape::stages];
  ptx::Barrier emptied[Shape::stages];
  int live_keys[Shape::stages];
};

/// By one warp for each part. Slots beyond a tile's rows get the rows that follow it, or keep an earlier tile's. Their
/// weights are zero, so any finite values will do; a buffer's first box is whole, to leave nothing else there.
template <class Shape>
__device__ void load_tiles(Ring<Shape>& ring, const Mapped<Shape>& mapped, int part) {
  typename Shape::Task task{mapped.job};
  const int column = ((1 + part) * mapped.job.heads + task.head()) * Shape::head_size;
  for (unsigned step = 0; step <= task.steps(); ++step) {
    const unsigned stage = step % Shape::stages;
    const unsigned tile = part == keys ? step : step - 1;
    const bool any = tile < task.steps();
    const Rows rows = any ? task.seen_rows(tile) : Rows{};
    const unsigned boxes = any ? blocks_for(tile < Shape::stages ? slots : rows.count(), Shape::box_step) : 0;
    ring.emptied[stage].wait(step / Shape::stages - 1);
    if (ptx::elected()) {
      if (part == keys) ring.live_keys[stage] = rows.count();
      ring.filled[stage].arrive_and_expect(boxes * Shape::box_step * Shape::head_size * 2);
#pragma unroll
      for (int line = 0; line < Shape::head_size / line_values; ++line) {
        if (!any) break;
        ptx::start_box_copy(ring.buffers[part][stage].at(0, 0, 8 * line), mapped.boxes[boxes - 1],
                            column + line * line_values, rows.first(), ring.filled[stage]);
      }
    }
    __syncwarp();
  }
}

__device__ int first_slot() { return threadIdx.x / warp_size % group_warps * 16; }

/// A warpgroup's queries. Those channels that the registers have no room for lie in a buffer.
template <class Shape>
class Queries {
public:
  /// Slots beyond the rows repeat the last, and their results are dropped.
  __device__ Queries(const typename Shape::Job& job, int head, Rows rows, QueryBuffer& rest) : rest_{rest} {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const int slot = first_slot() + 8 * lower + lane() / 4;
      const int row = rows.first() + min(slot, rows.count() - 1);
      const uint4* const packs = static_cast<const uint4*>(job.qkv) + (row * 3 * job.heads + head) * row_packs;
#pragma unroll
      for (int pack = 0; pack < row_packs; ++pack) {
        const std::uint32_t pair = __ldg(reinterpret_cast<const std::uint32_t*>(packs + pack) + lane() % 4);
        if (pack < held_packs) {
          held_[pack / 2][pack % 2 * 2 + lower] = pair;
        } else {
          reinterpret_cast<std::uint32_t*>(rest.bytes + rest.offset(slot, pack - held_packs))[lane() % 4] = pair;
        }
      }
    }
    if (held_packs < row_packs) ptx::show_to_products<Shape::groups>();
  }

  /// scores = queries · keysᵀ
  __device__ void start_scores(ptx::Sums<slots>& scores, const typename Ring<Shape>::Buffer& of_keys) const {
    using T = typename Shape::Value;
#pragma unroll
    for (int pack = 0; pack < row_packs; pack += 2) {
      const std::uint64_t right = ptx::operand_at(of_keys, 0, pack);
      if (pack < held_packs) {
        ptx::start_product<T, Lying::transposed>(scores, held_[pack / 2], right, pack > 0);
      } else {
        ptx::start_product<T>(scores, ptx::operand_at(rest_, 0, pack - held_packs), right, true);
      }
    }
  }

private:
  static constexpr int row_packs = Shape::head_size / pack_size;
  static constexpr int held_packs = Shape::held_channels / pack_size;

  ptx::Operands<Shape::held_channels> held_;
  const QueryBuffer& rest_;
};

template <class Shape>
__device__ void attend_to_tiles(Ring<Shape>& ring, const typename Shape::Job& job, int group) {
  using T = typename Shape::Value;
  const typename Shape::Task task{job};
  const Queries<Shape> queries{job, task.head(), task.own_rows(), ring.queries[group]};
  Band<T, Shape::head_size> band;
  ptx::Sums<slots> scores{};
  ptx::Operands<slots> weights;

  const auto start_scores = [&](int stage) { queries.start_scores(scores, ring.buffers[keys][stage]); };
  const auto start_values = [&](int stage) {
#pragma unroll
    for (int key = 0; key < slots; key += 16) {
      const std::uint64_t right = ptx::operand_at(ring.buffers[values][stage], key, 0);
      ptx::start_product<T, Lying::upright>(band.out, weights[key / 16], right, true);
    }
  };
  /// Returns how many keys the step has.
  const auto run_step = [&](unsigned step, auto... start) {
    const int stage = step % Shape::stages;
    ring.filled[stage].wait(step / Shape::stages);
    const int live_keys = ring.live_keys[stage];
    ptx::start_products([&] { (start(stage), ...); }, scores, band.out);
    ptx::finish_products(scores, band.out);
    if (lane() == 0) ring.emptied[stage].arrive();
    return live_keys;
  };

  const int steps = task.steps();
  int live_keys = run_step(0, start_scores);
  for (int step = 1;; ++step) {
    band.weigh(weights, scores, live_keys);
    if (step == steps) break;
    live_keys = run_step(step, start_values, start_scores);
  }
  run_step(steps, start_values);
  band.store(job.out, job.heads, task.head(), task.own_rows(), first_slot());
}

template <class Shape>
__global__ void __launch_bounds__((Shape::groups + 1) * group_threads, Shape::blocks)
    attend(const __grid_constant__ Mapped<Shape> mapped) {
  auto& ring = ptx::aligned_shared<Ring<Shape>>();
  if (threadIdx.x < Shape::stages) {
    ring.filled[threadIdx.x].prepare(2);
    ring.emptied[threadIdx.x].prepare(Shape::groups * group_warps);
  }
  __syncthreads();
  const int warp = ptx::warp();
  if (warp / group_warps == Shape::groups) {
    ptx::give_up_registers<loader_registers>();
    if (warp % group_warps <= values) load_tiles(ring, mapped, warp % group_warps);
  } else {
    ptx::take_registers<Shape::registers>();
    attend_to_tiles(ring, mapped.job, warp / group_warps);
  }
}

template <class Shape>
bool start_attending(const typename Shape::Job& job, std::int64_t rows, dim3 grid, void* stream) {
  const Matrix qkv{job.qkv, rows, 3 * job.heads * job.head_size};
  Mapped<Shape> mapped{{}, job};
  unsigned box_rows = 0;
  for (CUtensorMap& box : mapped.boxes) {
    if (!qkv.map(box, box_rows += Shape::box_step)) return false;
  }
  return start_with<Ring<Shape>>(attend<Shape>, grid, (Shape::groups + 1) * group_threads, mapped, stream);
}

}  // namespace

// The DiT's heads and the video decoder's.
bool launch(const AttendRows& job, void* stream) {
  const std::int64_t rows = std::int64_t{job.sequences} * job.length;
  const auto start_as = [&](auto shape) {
    const dim3 grid(blocks_for(job.queries, shape.groups * slots), job.heads, job.sequences);
    return job.head_size == shape.head_size && start_attending<decltype(shape)>(job, rows, grid, stream);
  };
  if (!on_hopper() || !ints_suffice(rows, job.heads, job.head_size)) return false;
  if (job.type == Type::bfloat16) return start_as(Dense<__nv_bfloat16, 128>{});
  return job.type == Type::float16 && start_as(Dense<__half, 64>{});
}

bool launch(const AttendTilesOnHopper& job, void* stream) {
  if (!on_hopper() || !fits(job)) return false;
  // The prefix sees every row. The dense kernel does that faster, once its large blocks fill the GPU several times.
  const int dense_blocks = job.heads * blocks_for(job.prefix_rows, Dense<__nv_bfloat16, 128>::groups * slots);
  AttendTiles rest = job;
  rest.skips_prefix =
      dense_blocks >= 4 * multiprocessors() &&
      launch(AttendRows{job.type, 1, job.rows, job.prefix_rows, job.heads, job.head_size, job.qkv, job.out}, stream);
  const int tiles = job.tiles.count - (rest.skips_prefix ? job.tiles.prefix : 0);
  return start_attending<Sparse>(rest, job.rows, job.heads * tiles, stream);
}

}  // namespace backlot::tensor::cuda
