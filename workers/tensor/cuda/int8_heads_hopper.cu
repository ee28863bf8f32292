// From a projection's result to the operands of 8-bit attention, in one pass: the norm, the rotation, the tiles' means,
// centring, turning and rounding. Only the values are read twice, since their scales span the sequence.

#include "workers/tensor/cuda/attention.cuh"
#include "workers/tensor/cuda/hopper_launch.cuh"
#include "workers/tensor/cuda/int8.cuh"
#include "workers/tensor/cuda/int8_heads.cuh"

namespace backlot::tensor::cuda {
namespace {

using namespace int8_heads;
using attention::Rows;
using T = __nv_bfloat16;

constexpr int warps = 4;
constexpr int block = warps * warp_size;
constexpr int head_packs = head_size / pack_size;
constexpr int rows_for_a_top = 128;

enum Part { queries, keys, values };

/// A block for some rows, and a thread for each pack of their values.
__global__ void find_value_tops(const __grid_constant__ RoundHeads job) {
  const int packs = job.out.heads * head_packs;
  const int column = blockIdx.x * block + threadIdx.x;
  if (column >= packs) return;
  const std::int64_t first = blockIdx.y * rows_for_a_top;
  const int count = min(rows_for_a_top, job.in.rows - static_cast<int>(first));
  Pack<float> top{};
#pragma unroll 8
  for (int row = 0; row < count; ++row) {
    const Pack<float> x = load<T>(job.in.qkv, ((first + row) * 3 + values) * packs + column);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) top.at[i] = larger_magnitude(top.at[i], x.at[i]);
  }
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    atomicMax(reinterpret_cast<unsigned*>(job.out.value_tops) + column * pack_size + i,
              __float_as_uint(larger_magnitude(least_top, top.at[i])));
  }
}

/// The head of this block in a row of the input.
__device__ const T* head_in(const RoundHeads& job, std::int64_t row) {
  return static_cast<const T*>(job.in.qkv) + (row * job.in.heads + blockIdx.x) * head_size;
}

/// Each half of a warp has a head.
__device__ Pack<float> normed_and_rotated(Pack<float> x, const Pack<float>& weight, const QkNormRotate& job, int row) {
  const int pack = turning_pack() % head_packs;
  const int turning = job.angles / pack_size;
  const bool first = pack < turning;
  const bool turns = pack < 2 * turning;
  const int partner = turning_lane(turning_pack() + (first ? turning : turns ? -turning : 0));
  const int entry = row * turning + (first ? pack : turns ? pack - turning : 0);
  const Pack<float> cos = load<float>(job.cos, entry);
  const Pack<float> sin = load<float>(job.sin, entry);

  const float inverse = rsqrtf(lane_sum(sum_of_squares(x), head_packs) / head_size + job.epsilon);
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    const float own = x.at[i] * weight.at[i] * inverse;
    const float other = __shfl_sync(whole_warp, first ? own : -own, partner);
    x.at[i] = turns ? own * cos.at[i] + other * sin.at[i] : own;
  }
  return x;
}

/// Warp w takes the slots that share scale w, two at a time. `sums` gets its rows' sum for each channel.
template <bool prepares>
__device__ void round_queries_or_keys(const RoundHeads& job, Part part, int head, Rows rows, Rounded& out,
                                      float* sums) {
  constexpr int count = slots / 8;
  const int warp = threadIdx.x / warp_size;
  const int pack = turning_pack() % head_packs;
  const auto slot = [&](int k) { return 8 * k + 2 * warp + lane() / head_packs; };
  const auto row = [&](int k) { return rows.first() + min(slot(k), rows.count() - 1); };
  Pack<T> loaded[count];
#pragma unroll
  for (int k = 0; k < count; ++k) loaded[k] = reinterpret_cast<const Pack<T>*>(head_in(job, row(k)))[pack];
  const Pack<float> weight =
      prepares ? load<float>(part == keys ? job.in.key_weight : job.in.query_weight, pack) : Pack<float>{};
  const Pack<float> centre = part == keys ? load<float>(job.centre, head * head_packs + pack) : Pack<float>{};

  Pack<float> sum{};
  Pack<float> turned[count];
#pragma unroll
  for (int k = 0; k < count; ++k) {
    Pack<float> x = convert<float>(loaded[k]);
    if constexpr (prepares) x = normed_and_rotated(x, weight, job.in, row(k));
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      if (slot(k) < rows.count()) sum.at[i] += x.at[i];
      x.at[i] -= centre.at[i];
    }
    turned[k] = turn_two_heads(x);
  }

  const float top = warp_top(turned);
  if (lane() == 0) out.scales[warp] = top / (int8_max * 1.41421356F);
  const float factor = __fdividef(int8_max, top);
#pragma unroll
  for (int k = 0; k < count; ++k) {
    reinterpret_cast<uint2*>(out.values.bytes[pack / 2][slot(k)])[pack % 2] = rounded_to_int8(turned[k], factor);
  }
#pragma unroll
  for (float& value : sum.at) value += __shfl_xor_sync(whole_warp, value, head_packs);
  if (lane() < head_packs) store<float>(sums, pack, sum);
}

/// Warp w takes strip w, and a lane four of its channels.
__device__ void round_values(const RoundHeads& job, int head, Rows rows, Values& out, float* sums) {
  constexpr int places = ptx::pack_bytes;
  struct alignas(8) Four {
    T at[4];
  };
  const int strip = threadIdx.x / warp_size;
  const auto slot = [&](int place) { return strip * places + slot_in_strip(place); };
  const auto store_row = [&](int row, auto value_in) {
    const auto word = [&](int i) {
      return ptx::four_float8(value_in(i), value_in(i + 1), value_in(i + 2), value_in(i + 3));
    };
    *reinterpret_cast<uint4*>(out.bytes[strip][row]) = {word(0), word(4), word(8), word(12)};
  };

  Four loaded[places]{};
#pragma unroll
  for (int place = 0; place < places; ++place) {
    if (slot(place) >= rows.count()) continue;
    loaded[place] = reinterpret_cast<const Four*>(head_in(job, rows.first() + slot(place)))[lane()];
  }
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const float factor = float8_max / job.out.value_tops[head * head_size + 4 * lane() + c];
    store_row(warp_size * c + lane(), [&](int place) { return static_cast<float>(loaded[place].at[c]) * factor; });
    float sum = 0;
#pragma unroll
    for (const Four& four : loaded) sum += static_cast<float>(four.at[c]);
    sums[4 * lane() + c] = sum;
  }
  if (lane() < 8) store_row(head_size + lane(), [&](int place) { return slot(place) < rows.count() ? 1.F : 0.F; });
}

/// A block for each head of each tile. If it `prepares`, queries and keys get their norm and their rotation.
template <bool prepares>
__global__ void __launch_bounds__(block, 4) round_heads(const __grid_constant__ RoundHeads job) {
  __shared__ alignas(sizeof(Pack<float>)) float sums[warps][head_size];
  const auto part = static_cast<Part>(blockIdx.x / job.out.heads);
  const int head = blockIdx.x % job.out.heads;
  const int tile = blockIdx.y;
  const Rows rows = attention::rows_of(job.out.tiles, tile);
  Record& record = records_of(job.out, head)[tile];
  float* const own_sums = sums[threadIdx.x / warp_size];
  if (part == values) {
    round_values(job, head, rows, record.values, own_sums);
  } else {
    round_queries_or_keys<prepares>(job, part, head, rows, part == keys ? record.keys : record.queries, own_sums);
  }
  if (!job.means) return;

  __syncthreads();
  float sum = 0;
#pragma unroll
  for (const float* of_warp : sums) sum += of_warp[threadIdx.x];
  job.means[(blockIdx.x * job.out.tiles.count + tile) * head_size + threadIdx.x] = sum / rows.count();
}

}  // namespace

bool launch(const RoundHeads& job, void* stream) {
  const QkNormRotate& in = job.in;
  const bool as_in_the_dit = in.type == Type::bfloat16 && in.head_size == head_size &&
                             (!in.cos || in.period == in.rows) && in.angles % pack_size == 0;
  if (!on_hopper() || !as_in_the_dit || !attention::ints_suffice(in.rows, job.out.heads, head_size)) return false;
  const dim3 for_tops(blocks_for(job.out.heads * head_packs, block), blocks_for(in.rows, rows_for_a_top));
  return start(find_value_tops, for_tops, block, job, stream) &&
         start(in.cos ? round_heads<true> : round_heads<false>, dim3(in.heads, job.out.tiles.count), block, job,
               stream);
}

}  // namespace backlot::tensor::cuda
