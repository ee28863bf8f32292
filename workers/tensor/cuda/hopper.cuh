#pragma once

#include <cuda.h>

#include "workers/tensor/cuda/ptx.cuh"

/// Hopper's own instructions (sm_90a): its copy engine, clusters of blocks, and products by a warpgroup of four warps.
/// Warp w has rows 16w to 16w + 15 of a matrix in registers, in the pieces that ptx.cuh describes.
namespace backlot::tensor::cuda::ptx {

constexpr int group_warps = 4;
constexpr int group_threads = group_warps * warp_size;
constexpr int group_rows = 64;

/// The compiler knows that this is the same in a whole warp, and keeps what follows from it out of the registers.
__device__ inline int warp() { return __shfl_sync(whole_warp, threadIdx.x / warp_size, 0); }

/// True in one lane of a whole warp. The compiler knows that too, and starts its copies without a loop over lanes.
__device__ inline bool elected() {
  int chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen != 0;
}

/// A warpgroup gives up its registers beyond `count` for each thread, so that the others can take them.
template <int count>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

/// Counts arrivals, and the bytes that they announce from the copy engine, in rounds.
class Barrier {
public:
  /// By one thread, before the block or its cluster synchronises.
  __device__ void prepare(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  /// At the barrier that lies in the same place in that block of the cluster.
  __device__ void arrive_in(int block) {
    asm volatile("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }"
                 :
                 : "r"(shared_address(this)), "r"(block)
                 : "memory");
  }

  /// Rounds count from 0, and round −1 is over from the start. The next must not end while a thread waits for this one.
  __device__ void wait(int round) {
    for (int complete = 0; !complete;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                   : "=r"(complete)
                   : "r"(shared_address(this)), "r"(round & 1)
                   : "memory");
    }
  }

private:
  std::uint64_t state_;
};

/// Once the block's first `groups` warpgroups have called this, their products can read what they wrote to buffers.
template <int groups>
__device__ void show_to_products() {
  asm volatile("fence.proxy.async.shared::cta; bar.sync 1, %0;" ::"n"(groups * group_threads) : "memory");
}

__device__ inline void synchronise_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// Starts copying the map's box from this corner on. What lies beyond the array arrives, and counts, as zeros.
__device__ inline void start_box_copy(void* to, const CUtensorMap& map, int column, int row, Barrier& filled) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :
               : "r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(shared_address(&filled))
               : "memory");
}

/// The same with one read, for the same places in both blocks of a cluster.
__device__ inline void start_box_copy_to_both(void* to, const CUtensorMap& map, int column, int row, Barrier& filled) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1, {%2, %3}], [%4], %5;"
      :
      : "r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(shared_address(&filled)), "h"(std::uint16_t{3})
      : "memory");
}

/// Eight lines, after which the swizzle repeats. A buffer starts at a multiple of it.
constexpr int swizzle_bytes = 8 * line_bytes;

/// The block's dynamic shared memory, which must be `swizzle_bytes` larger.
template <class Shared>
__device__ Shared& aligned_shared() {
  extern __shared__ char unaligned[];
  return *reinterpret_cast<Shared*>(unaligned + (0 - shared_address(unaligned)) % swizzle_bytes);
}

/// Describes a buffer to a product, from a row (a multiple of 8) and a pack on.
template <class Buffer>
__device__ std::uint64_t operand_at(const Buffer& buffer, int row, int pack) {
  constexpr std::uint64_t swizzled = std::uint64_t{1} << 62;
  const unsigned first = shared_address(&buffer) % (1 << 18) / 16 + (Buffer::next_line_bytes / 16 << 16);
  return swizzled | std::uint64_t{swizzle_bytes / 16} << 32 |
         first + (row * line_bytes + pack / 8 * Buffer::next_line_bytes) / 16 + pack % 8;
}

/// Products read and write registers after they are issued. This keeps the compiler's own uses on their side of it.
template <int eights>
__device__ void pin(float (&sum)[eights][4]) {
#pragma unroll
  for (int i = 0; i < 4 * eights; ++i) asm volatile("" : "+f"(sum[i / 4][i % 4])::"memory");
}

/// Calls `issue`, which starts products into `sums`, as one batch.
template <class Issue, class... Sum>
__device__ void start_products(Issue issue, Sum&... sums) {
  (pin(sums), ...);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  issue();
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all batches but the last `running`.
template <int running = 0, class... Sum>
__device__ void finish_products(Sum&... sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(running) : "memory");
  (pin(sums), ...);
}

#define BACKLOT_4(i) "+f"(sum[i][0]), "+f"(sum[i][1]), "+f"(sum[i][2]), "+f"(sum[i][3])
#define BACKLOT_16(i) BACKLOT_4(i), BACKLOT_4(i + 1), BACKLOT_4(i + 2), BACKLOT_4(i + 3)
#define BACKLOT_32(i) BACKLOT_16(i), BACKLOT_16(i + 4)
#define BACKLOT_64(i) BACKLOT_32(i), BACKLOT_32(i + 8)
#define BACKLOT_FIRST_32                                                                                           \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, " \
  "%24, %25, %26, %27, %28, %29, %30, %31"
#define BACKLOT_FIRST_64                                                                                             \
  BACKLOT_FIRST_32                                                                                                   \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, " \
  "%54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define BACKLOT_FIRST_128                                                                                            \
  BACKLOT_FIRST_64                                                                                                   \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, " \
  "%86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, " \
  "%107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, "     \
  "%125, %126, %127"
// An instruction is a string literal, so only a macro can vary its type.
#define BACKLOT_PRODUCT(shape, adds, operands, ...)                                                \
  if constexpr (std::is_same_v<T, __half>) {                                                       \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned." shape \
                 ".f32.f16.f16 " operands "; }"                                                    \
                 : __VA_ARGS__);                                                                   \
  } else {                                                                                         \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned." shape \
                 ".f32.bf16.bf16 " operands "; }"                                                  \
                 : __VA_ARGS__);                                                                   \
  }

/// How a buffer holds b [16, n]: keys and weights are transposed, and values are upright.
enum class Lying { transposed, upright };

/// sum [64, n] = a [64, 16] · b [16, n], plus what `sum` held if it `adds`. T is float16 or bf16.
template <class T, Lying lying, int eights>
__device__ void start_product(float (&sum)[eights][4], const std::uint32_t (&a)[4], std::uint64_t b, int adds) {
  constexpr int upright = lying == Lying::upright;
  if constexpr (eights == 8) {
    BACKLOT_PRODUCT("m64n64k16", "%37", "{" BACKLOT_FIRST_32 "}, {%32, %33, %34, %35}, %36, p, 1, 1, %38", BACKLOT_32(0)
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds), "n"(upright))
  } else {
    static_assert(eights == 16);
    BACKLOT_PRODUCT("m64n128k16", "%69", "{" BACKLOT_FIRST_64 "}, {%64, %65, %66, %67}, %68, p, 1, 1, %70",
                    BACKLOT_64(0)
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds), "n"(upright))
  }
}

/// The same with a in a buffer too, and b transposed.
template <class T, int eights>
__device__ void start_product(float (&sum)[eights][4], std::uint64_t a, std::uint64_t b, int adds) {
  if constexpr (eights == 8) {
    BACKLOT_PRODUCT("m64n64k16", "%34", "{" BACKLOT_FIRST_32 "}, %32, %33, p, 1, 1, 0, 0", BACKLOT_32(0)
                    : "l"(a), "l"(b), "r"(adds))
  } else {
    static_assert(eights == 32);
    BACKLOT_PRODUCT("m64n256k16", "%130", "{" BACKLOT_FIRST_128 "}, %128, %129, p, 1, 1, 0, 0", BACKLOT_64(0),
                    BACKLOT_64(16)
                    : "l"(a), "l"(b), "r"(adds))
  }
}

#undef BACKLOT_PRODUCT
#undef BACKLOT_FIRST_128
#undef BACKLOT_FIRST_64
#undef BACKLOT_FIRST_32
#undef BACKLOT_64
#undef BACKLOT_32
#undef BACKLOT_16
#undef BACKLOT_4

}  // namespace backlot::tensor::cuda::ptx
