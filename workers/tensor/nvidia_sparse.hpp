#pragma once

#include <filesystem>

#include "workers/tensor/sparse.hpp"

/// Sparse attention by NVIDIA's kernels for Hopper and Blackwell. They are in an optional library, which whoever
/// deploys builds with ops/build-nvidia-kernels.
namespace backlot::tensor {

/// The library's file, or an empty path if there is none: $BACKLOT_NVIDIA_KERNELS, or else libbacklot_nvidia.so beside
/// libbacklot_cuda.so. It loads nothing. Throws a Failure if the variable names no file.
std::filesystem::path nvidia_library();

/// As attend_tiles. The result is undefined if there is no library, or its kernels do not fit the type, the sizes or
/// the GPU. The first call loads the library, and throws a Failure if the file is no such library or is of another
/// version.
///
/// Its working memory is 64.3 KiB + 4 bytes · tiles for each tile of each head. It takes as many heads at a time as fit
/// in 512 MiB, and at least one.
Tensor attend_tiles_by_nvidia(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen);

}  // namespace backlot::tensor
