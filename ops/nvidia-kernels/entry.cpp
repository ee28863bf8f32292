// The entry points of libbacklot_nvidia.so, around the two kernels that export.py compiles.

#include <map>
#include <mutex>

#include <cuda_runtime_api.h>

#include "sm_100a.h"
#include "sm_90a.h"
#include "workers/tensor/nvidia_interface.hpp"

namespace {

using Job = BacklotNvidiaAttention;

constexpr int hopper = 90;
constexpr int blackwell = 100;
constexpr int tile_slots = 64;
constexpr int channels = 128;
constexpr float softmax_scale = 0.08838834764831845F;  // 1 / √channels

/// 0 if there is no such GPU. Code for sm_90a or sm_100a runs on just that version.
int architecture_of(int gpu) {
  int major = 0;
  int minor = 0;
  const bool known = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu) == cudaSuccess &&
                     cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu) == cudaSuccess;
  return known ? 10 * major + minor : 0;
}

/// Loads a kernel for the GPU, once. The generated loader would visit every GPU, and only print its errors.
cudaError_t load(int gpu, cudaLibrary_t& module, void (*initialise)(void**), void (*load_to_device)(void**)) {
  static std::mutex mutex;
  static std::map<int, cudaLibrary_t> loaded;
  const std::scoped_lock lock{mutex};
  if (const auto found = loaded.find(gpu); found != loaded.end()) {
    module = found->second;
    return cudaSuccess;
  }
  cudaError_t error = cudaSuccess;
  cudaLibrary_t* handle = &module;
  void* to_initialise[] = {&handle, &error};
  void* to_load[] = {&handle, &gpu, &error};
  initialise(to_initialise);
  if (error == cudaSuccess) load_to_device(to_load);
  if (error == cudaSuccess) loaded[gpu] = module;
  return error;
}

/// The generated types have no const.
void* address(const void* array) { return const_cast<void*>(array); }

// Each array below is {address, extents, strides}, with its axes as export.py names them. The stride of 1 is left out.
// There is one head and one batch, whose strides are those of a contiguous array.

int attend_on_hopper(const Job& job, int gpu, cudaStream_t stream) {
  sm_90a_Kernel_Module_t kernel{};
  if (const int error = load(gpu, kernel.module, _mlir_sm_90a_cuda_init, _mlir_sm_90a_cuda_load_to_device))
    return error;

  const int slots = job.tiles * tile_slots;
  const int values = slots * channels;
  const int entries = job.tiles * job.list_stride;
  sm_90a_Tensor_mQ_t q{address(job.queries), {slots, channels, 1, 1}, {channels, values, values}};
  sm_90a_Tensor_mK_t k{address(job.keys), {slots, channels, 1, 1}, {channels, values, values}};
  sm_90a_Tensor_mV_t v{address(job.values), {channels, slots, 1, 1}, {channels, values, values}};
  sm_90a_Tensor_mO_t out{job.out, {slots, channels, 1, 1}, {channels, values, values}};
  sm_90a_Tensor_mLSE_t log_sums{job.log_sums, {slots, 1, 1}, {slots, slots}};
  sm_90a_Tensor_blocksparse_indices_q2k_t lists{
      address(job.lists), {job.list_stride, job.tiles, 1, 1}, {job.list_stride, entries, entries}};
  sm_90a_Tensor_blocksparse_num_blocks_q2k_t lengths{address(job.lengths), {job.tiles, 1, 1}, {job.tiles, job.tiles}};
  sm_90a_Tensor_blocksparse_varblk_t sizes{address(job.sizes), {job.tiles, 1, 1}, {job.tiles, job.tiles}};
  return cute_dsl_sm_90a_wrapper(&kernel, &q, &k, &v, &out, &log_sums, &lists, &lengths, &sizes, softmax_scale, stream);
}

/// This kernel rounds a list's length up to a multiple of 8. It masks what that adds, and reads no entry past the end.
int attend_on_blackwell(const Job& job, int gpu, cudaStream_t stream) {
  sm_100a_Kernel_Module_t kernel{};
  if (const int error = load(gpu, kernel.module, _mlir_sm_100a_cuda_init, _mlir_sm_100a_cuda_load_to_device))
    return error;

  constexpr int no_common_length = 0;
  const int slots = job.tiles * tile_slots;
  const int values = slots * channels;
  const int entries = job.tiles * job.list_stride;
  sm_100a_Tensor_mQ_t q{address(job.queries), {1, 1, slots, channels}, {values, values, channels}};
  sm_100a_Tensor_mK_t k{address(job.keys), {1, 1, slots, channels}, {values, values, channels}};
  sm_100a_Tensor_mV_t v{address(job.values), {1, 1, slots, channels}, {values, values, channels}};
  sm_100a_Tensor_mO_t out{job.out, {1, 1, slots, channels}, {values, values, channels}};
  sm_100a_Tensor_mLSE_t log_sums{job.log_sums, {1, 1, slots}, {slots, slots}};
  sm_100a_Tensor_mBlockIndex_t lists{
      address(job.lists), {1, 1, job.tiles, job.list_stride}, {entries, entries, job.list_stride}};
  sm_100a_Tensor_mBlockNums_t lengths{address(job.lengths), {1, 1, job.tiles}, {job.tiles, job.tiles}};
  sm_100a_Tensor_mBlockSizes_t sizes{address(job.sizes), {job.tiles}};
  return cute_dsl_sm_100a_wrapper(&kernel, &q, &k, &v, &out, &log_sums, softmax_scale, &lists, &sizes, no_common_length,
                                  &lengths, stream);
}

}  // namespace

int backlot_nvidia_version() { return backlot_nvidia_interface; }

bool backlot_nvidia_fits(int gpu) {
  const int architecture = architecture_of(gpu);
  return architecture == hopper || architecture == blackwell;
}

const char* backlot_nvidia_attend(const Job* job, int gpu, void* stream) {
  const auto attend = architecture_of(gpu) == hopper ? attend_on_hopper : attend_on_blackwell;
  int error = cudaSetDevice(gpu);
  if (error == cudaSuccess) error = attend(*job, gpu, static_cast<cudaStream_t>(stream));
  return error == cudaSuccess ? nullptr : cudaGetErrorString(static_cast<cudaError_t>(error));
}
