// The row-wise work of a transformer block. All of it is bound by memory, so each value is read and written once.

#include "workers/tensor/cuda/common.cuh"
#include "workers/tensor/cuda/float8.cuh"
#include "workers/tensor/cuda/int8.cuh"
#include "workers/tensor/cuda/sums.cuh"

namespace backlot::tensor::cuda {
namespace {

/// A block for each row, and a thread for each pack of it.
template <class Stream, class Branch, Rounding rounding = Rounding::none>
__global__ void __launch_bounds__(max_block, 2) residual_norm(const __grid_constant__ ResidualNorm job) {
  const int packs = job.width / pack_size;
  const int column = rounding == Rounding::int8 ? turning_column(0) : threadIdx.x;
  const bool live = column < packs;
  const std::int64_t here = std::int64_t{blockIdx.x} * packs + column;
  const int in_table = (job.classes ? job.classes[blockIdx.x] : 0) * packs + column;

  Pack<float> x{};
  if (live && job.branch) {
    x = load<Stream>(job.x, here);
    Pack<float> branch = load<Branch>(job.branch, here);
    if (job.gate) {
      const Pack<float> gate = load<Stream>(job.gate, in_table);
#pragma unroll
      for (int i = 0; i < pack_size; ++i) branch.at[i] *= gate.at[i];
    }
#pragma unroll
    for (int i = 0; i < pack_size; ++i) x.at[i] += branch.at[i];
    store<Stream>(job.x, here, x);
    x = convert<float>(convert<Stream>(x));  // The norm sees what was stored.
  } else if (live) {
    x = load<Stream>(job.x, here);
  }
  if (!job.out) return;

  const float inverse = rsqrtf(block_sum(sum_of_squares(x)) / job.width + job.epsilon);
  if (live) {
    const Pack<float> weight = job.weight ? load<Stream>(job.weight, column) : Pack<float>{{1, 1, 1, 1, 1, 1, 1, 1}};
#pragma unroll
    for (int i = 0; i < pack_size; ++i) x.at[i] *= inverse * weight.at[i];
  }
  if (live && job.scale) {
    const Pack<float> scale = load<Stream>(job.scale, in_table);
    const Pack<float> shift = load<Stream>(job.shift, in_table);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) x.at[i] = x.at[i] * (1 + scale.at[i]) + shift.at[i];
  }
  Pack<float> mine[]{x};
  if constexpr (rounding == Rounding::float8) {
    store_float8_row(mine, packs, job.out, job.out_scales);
  } else if constexpr (rounding == Rounding::int8) {
    store_int8_row(mine, packs, job.out, job.out_scales);
  } else if (live) {
    store<Branch>(job.out, here, x);
  }
}

template <class T>
__global__ void swiglu(const __grid_constant__ SwiGlu job) {
  const int packs = job.width / pack_size;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= packs) return;
  for (std::int64_t row = blockIdx.y; row < job.rows; row += gridDim.y) {
    store<T>(job.out, row * packs + column, load_activated<T, Activation::swiglu>(job.x, {}, row, packs, column));
  }
}

/// A pack of fine + gate ⊙ coarse, with the parts side by side.
template <class T, bool gated = true>
__device__ Pack<float> load_joined(const AddCoarse& job, std::int64_t row, int column) {
  const int packs = job.width / pack_size;
  const std::int64_t part = job.parts == 1 ? 0 : column / packs;
  const int in_part = column - part * packs;
  Pack<float> sum = load<T>(job.fine, (part * job.rows + row) * packs + in_part);
  if (!gated) return sum;
  const Pack<float> gate = load<T>(job.gate, row * job.parts * packs + column);
  const Pack<float> coarse = load<T>(job.coarse, (part * job.tiles + job.tile_of_row[row]) * packs + in_part);
#pragma unroll
  for (int i = 0; i < pack_size; ++i) sum.at[i] += gate.at[i] * coarse.at[i];
  return sum;
}

constexpr int rounded_packs = 4;  ///< For each thread, so that several rows fit on a multiprocessor.
constexpr int max_rounding_block = 512;

/// A block for each row, which stays in registers until its scale is known.
template <class T, Activation activation, bool scaled>
__global__ void __launch_bounds__(max_rounding_block) to_float8(const __grid_constant__ ToFloat8 job) {
  const int packs = job.width / pack_size;
  const std::int64_t row = blockIdx.x;
  Pack<float> mine[rounded_packs]{};
#pragma unroll
  for (int k = 0; k < rounded_packs; ++k) {
    const int column = threadIdx.x + k * blockDim.x;
    if (column >= packs) continue;
    // GELU waits until all loads are under way.
    constexpr Activation at_once = activation == Activation::swiglu ? activation : Activation::none;
    mine[k] = load_activated<T, at_once>(job.x, scaled ? job.scales : SumScales{}, row, packs, column);
  }
  if constexpr (activation == Activation::gelu) {
#pragma unroll
    for (int i = 0; i < rounded_packs * pack_size; ++i) {
      float& value = mine[i / pack_size].at[i % pack_size];
      value = gelu(value);
    }
  }
  store_float8_row(mine, packs, job.out, job.out_scales);
}

template <bool scaled>
auto float8_kernel(Activation activation) {
  return activation == Activation::swiglu ? to_float8<__nv_bfloat16, Activation::swiglu, scaled>
         : activation == Activation::gelu ? to_float8<__nv_bfloat16, Activation::gelu, scaled>
                                          : to_float8<__nv_bfloat16, Activation::none, scaled>;
}

/// As to_float8, for INT8.
template <class T, bool gated>
__global__ void __launch_bounds__(max_rounding_block, 2) to_int8(const __grid_constant__ ToInt8 job) {
  const int packs = job.rows.parts * job.rows.width / pack_size;
  Pack<float> mine[rounded_packs];
#pragma unroll
  for (int k = 0; k < rounded_packs; ++k) {
    // A warp beyond the row repeats its first run, so that no branch comes between the loads.
    mine[k] =
        load_joined<T, gated>(job.rows, blockIdx.x, turning_column(k) < packs ? turning_column(k) : turning_pack());
  }
  store_int8_row(mine, packs, job.out, job.out_scales);
}

/// A thread for each pack of the gate.
template <class T>
__global__ void add_coarse(const __grid_constant__ AddCoarse job) {
  const int packs = job.parts * job.width / pack_size;
  const int column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= packs) return;
  store<T>(job.gate, std::int64_t{blockIdx.x} * packs + column, load_joined<T>(job, blockIdx.x, column));
}

/// A block for each part of each row. A head lies across blockDim.x neighbouring lanes, so its norm and its rotation
/// are shuffles. A thread keeps the same channels, and so the same angles, for every head that it visits.
template <class T>
__global__ void qk_norm_rotate(const __grid_constant__ QkNormRotate job) {
  constexpr int in_flight = 4;
  const int lanes = blockDim.x;
  const int lane = threadIdx.x;
  const std::int64_t row = blockIdx.x;
  const std::int64_t part = blockIdx.y;
  const auto* const from = static_cast<const Pack<T>*>(job.qkv) + (row * job.parts + part) * job.heads * lanes + lane;
  auto* const to = static_cast<Pack<T>*>(job.out) + (part * job.rows + row) * job.heads * lanes + lane;

  const int turning = job.angles / pack_size;
  const bool turns = lane < 2 * turning;
  const int partner = !turns ? lane : lane < turning ? lane + turning : lane - turning;
  const float sign = lane < turning ? -1 : 1;
  Pack<float> cos{};
  Pack<float> sin{};
  if (turns) {
    const int entry = blockIdx.x % job.period * turning + lane % turning;
    cos = load<float>(job.cos, entry);
    sin = load<float>(job.sin, entry);
  }

  const int normed = job.query_heads + job.key_heads;
  for (int base = 0; base < normed; base += in_flight * blockDim.y) {
    Pack<T> loaded[in_flight]{};
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      const int head = base + k * blockDim.y + threadIdx.y;
      if (head < normed) loaded[k] = from[head * lanes];
    }
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      if (base + k * blockDim.y >= normed) break;
      const int head = base + k * blockDim.y + threadIdx.y;
      Pack<float> x = convert<float>(loaded[k]);
      const float inverse = rsqrtf(lane_sum(sum_of_squares(x), lanes) / job.head_size + job.epsilon);
      if (job.query_weight) {
        const Pack<float> weight = load<T>(head < job.query_heads ? job.query_weight : job.key_weight, lane);
#pragma unroll
        for (int i = 0; i < pack_size; ++i) x.at[i] *= weight.at[i];
      }
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        const float other = __shfl_sync(whole_warp, x.at[i], partner, lanes);
        x.at[i] = inverse * (turns ? x.at[i] * cos.at[i] + sign * other * sin.at[i] : x.at[i]);
      }
      if (head < normed) to[head * lanes] = convert<T>(x);
    }
  }

  if (job.out == job.qkv) return;
  for (int head = normed + threadIdx.y; head < job.heads; head += blockDim.y) to[head * lanes] = from[head * lanes];
}

}  // namespace

bool launch(const ResidualNorm& job, void* stream) {
  if (job.rows == 0 || job.width % pack_size != 0 || job.width > max_block * pack_size) return false;
  const int block = blocks_for(job.width / pack_size, warp_size) * warp_size;
  if (job.rounding == Rounding::float8) {
    return job.stream_type == Type::bfloat16 && job.branch_type == Type::bfloat16 &&
           start(residual_norm<__nv_bfloat16, __nv_bfloat16, Rounding::float8>, job.rows, block, job, stream);
  }
  if (job.rounding == Rounding::int8) {
    const auto kernel = job.branch_type == Type::float16 ? residual_norm<float, __half, Rounding::int8>
                                                         : residual_norm<float, __nv_bfloat16, Rounding::int8>;
    return job.stream_type == Type::float32 && is_narrow(job.branch_type) && job.width % turned_run == 0 &&
           start(kernel, job.rows, block, job, stream);
  }
  return with_type(job.branch_type, [&](auto zero) {
    using Branch = decltype(zero);
    if (job.stream_type == job.branch_type) return start(residual_norm<Branch, Branch>, job.rows, block, job, stream);
    return job.stream_type == Type::float32 && start(residual_norm<float, Branch>, job.rows, block, job, stream);
  });
}

bool launch(const SwiGlu& job, void* stream) {
  constexpr int block = 256;
  constexpr int max_grid_y = 65535;
  if (job.rows == 0 || job.width % pack_size != 0) return false;
  const dim3 grid(blocks_for(job.width / pack_size, block), std::min(job.rows, max_grid_y));
  return with_type(job.type, [&](auto zero) { return start(swiglu<decltype(zero)>, grid, block, job, stream); });
}

bool launch(const ToFloat8& job, void* stream) {
  const int block = blocks_for(job.width / pack_size, rounded_packs * warp_size) * warp_size;
  if (job.type != Type::bfloat16 || job.rows == 0 || job.width % pack_size != 0 || block > max_rounding_block)
    return false;
  const auto kernel = job.scales.of_rows ? float8_kernel<true>(job.activation) : float8_kernel<false>(job.activation);
  return start(kernel, job.rows, block, job, stream);
}

bool launch(const ToInt8& job, void* stream) {
  const AddCoarse& rows = job.rows;
  const int width = rows.parts * rows.width;
  const int block = blocks_for(width / pack_size, rounded_packs * warp_size) * warp_size;
  if (rows.rows == 0 || rows.width % pack_size != 0 || width % turned_run != 0 || block > max_rounding_block) {
    return false;
  }
  return with_type(rows.type, [&](auto zero) {
    using T = decltype(zero);
    return start(rows.gate ? to_int8<T, true> : to_int8<T, false>, rows.rows, block, job, stream);
  });
}

bool launch(const AddCoarse& job, void* stream) {
  constexpr int block = 128;
  if (job.rows == 0 || job.width % pack_size != 0) return false;
  const dim3 grid(job.rows, blocks_for(job.parts * job.width / pack_size, block));
  return with_type(job.type, [&](auto zero) { return start(add_coarse<decltype(zero)>, grid, block, job, stream); });
}

bool launch(const QkNormRotate& job, void* stream) {
  constexpr int block = 128;
  const int lanes = job.head_size / pack_size;
  if (job.rows == 0 || job.head_size % pack_size != 0 || warp_size % lanes != 0 || job.angles % pack_size != 0) {
    return false;
  }
  return with_type(job.type, [&](auto zero) {
    return start(qk_norm_rotate<decltype(zero)>, dim3(job.rows, job.parts), dim3(lanes, block / lanes), job, stream);
  });
}

}  // namespace backlot::tensor::cuda
