#pragma once

#include "workers/tensor/cuda/hopper.cuh"

/// Products by a warpgroup. Warp w has rows 16w to 16w + 15 of a matrix in registers, in the pieces that ptx.cuh
/// describes. A piece of an 8-bit operand is 16 columns wide, and a lane has four of them.
namespace backlot::tensor::cuda::ptx {

/// Describes a buffer to a product, from a row (a multiple of 8) and a pack on.
template <class Buffer>
__device__ std::uint64_t operand_at(const Buffer& buffer, int row, int pack) {
  constexpr std::uint64_t swizzled = std::uint64_t{1} << 62;
  const unsigned first = shared_address(&buffer) % (1 << 18) / 16 + (Buffer::next_line_bytes / 16 << 16);
  return swizzled | std::uint64_t{swizzle_bytes / 16} << 32 |
         first + (row * line_bytes + pack / 8 * Buffer::next_line_bytes) / 16 + pack % 8;
}

/// A matrix of 8-bit values that products read with no swizzle, so that it can be copied as it lies.
template <int rows, int columns>
struct Strips {
  static constexpr int strips = columns / pack_bytes;

  alignas(pack_bytes) std::uint8_t bytes[strips][rows][pack_bytes];

  /// Describes the two strips from this one on to a product.
  __device__ std::uint64_t operand_at(int strip) const {
    return std::uint64_t{line_bytes / 16} << 32 | shared_address(this) % (1 << 18) / 16 + (rows << 16) + strip * rows;
  }
};

/// Products read and write registers after they are issued. This keeps the compiler's own uses on their side of it.
template <int eights>
__device__ void pin(float (&sum)[eights][4]) {
#pragma unroll
  for (int i = 0; i < 4 * eights; ++i) asm volatile("" : "+f"(sum[i / 4][i % 4])::"memory");
}

template <int eights>
__device__ void pin(int (&sum)[eights][4]) {
#pragma unroll
  for (int i = 0; i < 4 * eights; ++i) asm volatile("" : "+r"(sum[i / 4][i % 4])::"memory");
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

#define BACKLOT_4(as, i) as(sum[i][0]), as(sum[i][1]), as(sum[i][2]), as(sum[i][3])
#define BACKLOT_16(as, i) BACKLOT_4(as, i), BACKLOT_4(as, i + 1), BACKLOT_4(as, i + 2), BACKLOT_4(as, i + 3)
#define BACKLOT_32(as, i) BACKLOT_16(as, i), BACKLOT_16(as, i + 4)
#define BACKLOT_64(as, i) BACKLOT_32(as, i), BACKLOT_32(as, i + 8)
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
#define BACKLOT_WGMMA(kind, adds, operands, ...)                                                                   \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " adds ", 0; wgmma.mma_async.sync.aligned." kind " " operands "; }" \
               : __VA_ARGS__)
// An instruction is a string literal, so only a macro can vary its type.
#define BACKLOT_PRODUCT(shape, ...)                     \
  if constexpr (std::is_same_v<T, __half>) {            \
    BACKLOT_WGMMA(shape ".f32.f16.f16", __VA_ARGS__);   \
  } else {                                              \
    BACKLOT_WGMMA(shape ".f32.bf16.bf16", __VA_ARGS__); \
  }

/// How a buffer holds b [16, n]: keys and weights are transposed, and values are upright.
enum class Lying { transposed, upright };

/// sum [64, n] = a [64, 16] · b [16, n], plus what `sum` held if it `adds`. T is float16 or bf16.
template <class T, Lying lying, int eights>
__device__ void start_product(float (&sum)[eights][4], const std::uint32_t (&a)[4], std::uint64_t b, int adds) {
  constexpr int upright = lying == Lying::upright;
  if constexpr (eights == 8) {
    BACKLOT_PRODUCT("m64n64k16", "%37", "{" BACKLOT_FIRST_32 "}, {%32, %33, %34, %35}, %36, p, 1, 1, %38",
                    BACKLOT_32("+f", 0)
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds), "n"(upright))
  } else {
    static_assert(eights == 16);
    BACKLOT_PRODUCT("m64n128k16", "%69", "{" BACKLOT_FIRST_64 "}, {%64, %65, %66, %67}, %68, p, 1, 1, %70",
                    BACKLOT_64("+f", 0)
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds), "n"(upright))
  }
}

struct Float8;

/// The same with a in a buffer too, and b transposed. T may also be Float8, with a as below.
template <class T, int eights>
__device__ void start_product(float (&sum)[eights][4], std::uint64_t a, std::uint64_t b, int adds) {
  if constexpr (eights == 8) {
    BACKLOT_PRODUCT("m64n64k16", "%34", "{" BACKLOT_FIRST_32 "}, %32, %33, p, 1, 1, 0, 0", BACKLOT_32("+f", 0)
                    : "l"(a), "l"(b), "r"(adds))
  } else if constexpr (std::is_same_v<T, Float8>) {
    BACKLOT_WGMMA("m64n256k32.f32.e4m3.e4m3", "%130", "{" BACKLOT_FIRST_128 "}, %128, %129, p, 1, 1",
                  BACKLOT_64("+f", 0), BACKLOT_64("+f", 16)
                  : "l"(a), "l"(b), "r"(adds));
  } else {
    static_assert(eights == 32);
    BACKLOT_PRODUCT("m64n256k16", "%130", "{" BACKLOT_FIRST_128 "}, %128, %129, p, 1, 1, 0, 0", BACKLOT_64("+f", 0),
                    BACKLOT_64("+f", 16)
                    : "l"(a), "l"(b), "r"(adds))
  }
}

// In 8 bits, a is [64, 32] and b is always transposed.

template <class T>
__device__ void start_product(int (&sum)[32][4], std::uint64_t a, std::uint64_t b, int adds) {
  static_assert(std::is_same_v<T, std::int8_t>);
  BACKLOT_WGMMA("m64n256k32.s32.s8.s8", "%130", "{" BACKLOT_FIRST_128 "}, %128, %129, p", BACKLOT_64("+r", 0),
                BACKLOT_64("+r", 16)
                : "l"(a), "l"(b), "r"(adds));
}

__device__ inline void start_int8_product(int (&sum)[8][4], const std::uint32_t (&a)[4], std::uint64_t b, int adds) {
  BACKLOT_WGMMA("m64n64k32.s32.s8.s8", "%37", "{" BACKLOT_FIRST_32 "}, {%32, %33, %34, %35}, %36, p",
                BACKLOT_32("+r", 0)
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds));
}

/// The sum keeps only 14 bits, and each term is cut off at the last of them.
__device__ inline void start_float8_product(float (&sum)[17][4], const std::uint32_t (&a)[4], std::uint64_t b,
                                            int adds) {
  BACKLOT_WGMMA("m64n136k32.f32.e4m3.e4m3", "%73",
                "{" BACKLOT_FIRST_64 ", %64, %65, %66, %67}, {%68, %69, %70, %71}, %72, p, 1, 1", BACKLOT_64("+f", 0),
                BACKLOT_4("+f", 16)
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds));
}

#undef BACKLOT_PRODUCT
#undef BACKLOT_WGMMA
#undef BACKLOT_FIRST_128
#undef BACKLOT_FIRST_64
#undef BACKLOT_FIRST_32
#undef BACKLOT_64
#undef BACKLOT_32
#undef BACKLOT_16
#undef BACKLOT_4

}  // namespace backlot::tensor::cuda::ptx
