#pragma once

#include <optional>

#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

/// Prepares the calling thread for a GPU, or with none for the CPU. float32 then means float32, not TF32, and the
/// same inputs give the same bits. `cpu_threads` of 0 means every core.
at::Device open_device(std::optional<int> gpu, int cpu_threads);
/// The same device, without touching it.
inline at::Device device_of(std::optional<int> gpu) {
  return gpu ? at::Device{at::kCUDA, static_cast<at::DeviceIndex>(*gpu)} : at::kCPU;
}

/// For a GPU: the stream that ATen is using, and a stream for work that should run beside it.
c10::Stream current_stream(at::Device device);
c10::Stream side_stream(at::Device device);

/// A point in a device's queue of work. On a CPU it has always been reached.
class Marker {
public:
  Marker() = default;
  /// After all that is queued so far.
  explicit Marker(at::Device device);
  explicit Marker(c10::Stream stream);

  /// Blocks the caller until the point is reached.
  void wait() const;
  /// Holds back what is queued on `stream` from now on, until the point is reached.
  void hold(c10::Stream stream) const;

private:
  std::optional<c10::Event> event_;
};

/// A contiguous copy of `source` on `device`. A large one reaches a GPU through two pinned buffers, one being filled
/// while the other is sent.
Tensor upload(const Tensor& source, at::Device device, at::ScalarType type);

/// A copy to the host that runs beside later work and does not delay it. `source` must not change meanwhile.
class Download {
public:
  explicit Download(const Tensor& source);

  /// Waits for the copy, which is contiguous.
  const Tensor& get() const;

private:
  Tensor source_;
  Tensor copy_;
  Marker done_;
};

/// A GPU's memory, in bytes.
struct GpuMemory {
  std::int64_t total = 0;
  std::int64_t available = 0;  ///< Free, or cached by this process's allocator.
  std::int64_t peak = 0;       ///< The most that this process's allocator has held, plus all that lies outside it.
};

GpuMemory gpu_memory(at::Device device);

/// Returns cached blocks to the driver, and starts a new peak.
void trim_gpu_memory(at::Device device);
/// The same for any device, before another process uses it. Returns its GPU.
std::optional<int> make_room_on(at::Device device);

}  // namespace backlot::tensor
