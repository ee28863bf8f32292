#pragma once

#include <cstdint>

/// The C interface of libbacklot_nvidia.so, which ops/build-nvidia-kernels makes. Any thread may call it.
extern "C" {

/// Raise it with any change to this file's types or their meaning: a library outlives the release that built it.
inline constexpr int backlot_nvidia_interface = 1;

/// Block-sparse attention for one head of 128 in bf16, over tiles of 64 slots. Arrays are on the GPU, contiguous, and
/// start on 128 bytes. Nothing in them is checked.
struct BacklotNvidiaAttention {
  /// Blackwell's kernel finds keys and values by 32-bit strides, which hold for arrays of less than 2^27 values.
  static constexpr int max_tiles = (1 << 27) / (64 * 128) - 1;

  int tiles;
  int list_stride;
  const void* queries;  ///< These four are [tiles, 64, 128]. A tile's live slots come first, and the rest are finite.
  const void* keys;
  const void* values;
  void* out;
  float* log_sums;              ///< [tiles, 64], which the kernels insist on writing.
  const std::int32_t* sizes;    ///< The live slots of each tile of keys.
  const std::int32_t* lists;    ///< [tiles, list_stride]: the tiles of keys that each tile of queries sees.
  const std::int32_t* lengths;  ///< Of the lists. At least 1.
};

/// The backlot_nvidia_interface that the library was built with.
int backlot_nvidia_version();

/// Whether the library has a kernel for the GPU.
bool backlot_nvidia_fits(int gpu);

/// Queues the job on a GPU that fits. Returns null, or CUDA's reason for refusing it.
const char* backlot_nvidia_attend(const BacklotNvidiaAttention* job, int gpu, void* stream);
}
