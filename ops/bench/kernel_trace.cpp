// A library that CUDA loads into any process whose CUDA_INJECTION64_PATH names it. It appends a line for each kernel
// to the file KERNEL_TRACE: its start and its end in nanoseconds of the wall clock, and its name.

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <cupti.h>

namespace {

constexpr std::size_t buffer_bytes = 1 << 20;

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = new std::uint8_t[buffer_bytes];
  *size = buffer_bytes;
  *most_records = 0;
}

void write_records(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                   std::size_t filled) {
  std::ofstream file{std::getenv("KERNEL_TRACE"), std::ios::app};
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);  // Later ones only add to it.
    file << kernel.start << ' ' << kernel.end << ' ' << kernel.name << '\n';
  }
  delete[] buffer;
}

}  // namespace

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming): CUDA's name.
  if (!std::getenv("KERNEL_TRACE")) return 0;
  cuptiActivityRegisterCallbacks(lend_buffer, write_records);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  // A rank may be killed, so the records do not wait for its exit.
  std::thread{[] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::seconds{1});
      cuptiActivityFlushAll(0);
    }
  }}.detach();
  std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
  return 1;
}
