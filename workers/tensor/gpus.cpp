#include "workers/tensor/gpus.hpp"

#include <array>
#include <filesystem>

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

/// Calls a function of the driver's library, which is opened by name so that a machine without one can run us too.
template <class... Arguments>
int call(void* driver, const char* name, Arguments... arguments) {
  constexpr int not_found = 500;  // CUDA_ERROR_NOT_FOUND
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function ? function(arguments...) : not_found;
}

/// Empty unless it is loaded.
std::filesystem::path loaded_library(const char* name) {
  link_map* loaded = nullptr;
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  return library && dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
}

std::filesystem::path cuda_backend_path() {
  return loaded_library("libtorch_cpu.so").replace_filename("libtorch_cuda.so");
}

/// 0 unless the library is loaded.
int version_from(const char* function) {
  int version = 0;
  call(RTLD_DEFAULT, function, &version);
  return version;
}

}  // namespace

GpuList visible_gpus() {
  constexpr int capability_major = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver) return {.why_none = "no NVIDIA driver is installed"};

  int count = 0;
  int status = call(driver, "cuInit", 0U);
  if (status == 0) status = call(driver, "cuDeviceGetCount", &count);
  if (status != 0 || count == 0) {
    const char* reason = "unknown error";
    call(driver, "cuGetErrorString", status, &reason);
    return {.why_none = fmt::format("the driver says '{}'; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                                    reason ? reason : "unknown error")};
  }
  if (const auto backend = cuda_backend_path(); !std::filesystem::exists(backend)) {
    return {.why_none = fmt::format("this libtorch is for CPUs only: there is no {}", backend.string())};
  }

  GpuList list;
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<char, 256> name{};
    std::size_t bytes = 0;
    int major = 0;
    std::array<char, 16> uuid{};
    call(driver, "cuDeviceGet", &device, index);
    call(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    call(driver, "cuDeviceTotalMem_v2", &bytes, device);
    call(driver, "cuDeviceGetAttribute", &major, capability_major, device);
    call(driver, "cuDeviceGetUuid_v2", uuid.data(), device);
    list.gpus.push_back({name.data(), static_cast<std::int64_t>(bytes), major, to_hex({uuid.data(), uuid.size()})});
  }
  return list;
}

GpuAbilities gpu_abilities() {
  GpuAbilities abilities{.runtime_cuda = version_from("cudaRuntimeGetVersion"), .own_kernels = built_with_cuda()};
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver) return abilities;
  call(driver, "cuDriverGetVersion", &abilities.driver_cuda);

  const std::vector<GpuInfo> gpus = visible_gpus().gpus;
  for (const GpuInfo& gpu : gpus) abilities.own_kernels &= gpu.generation >= GpuInfo::ampere;
  std::vector<int> devices(gpus.size());
  for (int index = 0; index < std::ssize(devices); ++index) call(driver, "cuDeviceGet", &devices[index], index);
  for (const int device : devices) {
    std::vector<int>& peers = abilities.peers.emplace_back();
    for (int peer = 0; peer < std::ssize(devices); ++peer) {
      int reachable = 0;
      call(driver, "cuDeviceCanAccessPeer", &reachable, device, devices[peer]);
      if (reachable) peers.push_back(peer);
    }
  }
  return abilities;
}

std::map<std::string, std::string> gpu_software() {
  std::map<std::string, std::string> versions;
  const auto dotted = [](auto version) {
    return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  };
  if (const int cuda = version_from("cudaRuntimeGetVersion")) {
    versions["cuda"] = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);
  }
  if (const int nccl = version_from("ncclGetVersion")) versions["nccl"] = dotted(nccl);
  if (const auto cudnn = reinterpret_cast<std::size_t (*)()>(dlsym(RTLD_DEFAULT, "cudnnGetVersion"))) {
    versions["cudnn"] = dotted(cudnn());
  }
  if (void* nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY); nvml && call(nvml, "nvmlInit_v2") == 0) {
    std::array<char, 80> version{};
    if (call(nvml, "nvmlSystemGetDriverVersion", version.data(), static_cast<unsigned>(version.size())) == 0) {
      versions["driver"] = version.data();
    }
    call(nvml, "nvmlShutdown");
  }
  return versions;
}

void load_cuda_backend() {
  if (!dlopen(cuda_backend_path().c_str(), RTLD_LAZY | RTLD_GLOBAL)) {
    throw Failure{Blame::group, errc::no_gpu, fmt::format("loading libtorch's CUDA library: {}", dlerror())};
  }
}

bool built_with_cuda() { return BACKLOT_CUDA; }

std::filesystem::path own_kernel_library() { return loaded_library("libbacklot_cuda.so"); }

}  // namespace backlot::tensor
