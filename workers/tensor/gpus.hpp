#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace backlot::tensor {

struct GpuInfo {
  std::string name;
  std::int64_t memory_bytes = 0;
  int generation = 0;  ///< The major of its compute capability.
  std::string uuid;    ///< In hex.

  static constexpr int ampere = 8;
  static constexpr int hopper = 9;
};

struct GpuList {
  std::vector<GpuInfo> gpus;
  std::string why_none;  ///< For a person, when there are none.
};

/// The GPUs that CUDA_VISIBLE_DEVICES leaves, in CUDA's order. This creates no CUDA context.
GpuList visible_gpus();

/// What the driver and this build can do with the visible GPUs. Finding out creates no CUDA context.
struct GpuAbilities {
  int driver_cuda = 0;  ///< 13020 is CUDA 13.2. 0: there is no driver.
  int runtime_cuda = 0;
  bool own_kernels = false;             ///< Ours are compiled for every one of them.
  std::vector<std::vector<int>> peers;  ///< For each, those whose memory it can reach.
};

GpuAbilities gpu_abilities();

/// The versions of the driver, and of those of CUDA's libraries that this process has loaded, by name.
std::map<std::string, std::string> gpu_software();

/// Gives ATen its CUDA half. ATen looks for that only once, so call this before any other use of ATen.
void load_cuda_backend();

/// Whether this build has our own kernels and NCCL. Without them a GPU runs the plain forms, in groups of one.
bool built_with_cuda();
/// The file that holds them. Empty in a build without.
std::filesystem::path own_kernel_library();

}  // namespace backlot::tensor
