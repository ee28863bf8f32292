// Stands in for the library of NVIDIA's kernels. Its kernel has the fault that PLANTED_FAULT names.

#include <cstdlib>

#include <dlfcn.h>

#include "workers/tensor/nvidia_interface.hpp"

namespace {

// The hang ends after two minutes, in case nobody ends its process.
constexpr const char* kernels = R"(
.version 7.0
.target sm_80
.address_size 64
.entry idles() { ret; }
.entry faults() { trap; }
.entry hangs() {
  .reg .u64 end, now;
  .reg .pred waiting;
  mov.u64 end, %globaltimer;
  add.u64 end, end, 120000000000;
again:
  mov.u64 now, %globaltimer;
  setp.lt.u64 waiting, now, end;
  @waiting bra again;
  ret;
})";

template <class... Arguments>
bool succeeds(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))(arguments...) == 0;
}

}  // namespace

int backlot_nvidia_version() { return backlot_nvidia_interface; }

bool backlot_nvidia_fits(int /*gpu*/) { return true; }

const char* backlot_nvidia_attend(const BacklotNvidiaAttention* /*job*/, int /*gpu*/, void* stream) {
  void* module = nullptr;
  void* kernel = nullptr;
  const bool launched = succeeds("cuModuleLoadData", &module, kernels) &&
                        succeeds("cuModuleGetFunction", &kernel, module, std::getenv("PLANTED_FAULT")) &&
                        succeeds("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream, nullptr, nullptr);
  return launched ? nullptr : "the driver refused the planted kernel";
}
