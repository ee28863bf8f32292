#include "workers/tensor/device.hpp"

#include <array>

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "scheduler/base/cores.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::tensor {
namespace {

constexpr std::int64_t staging_bytes = 32 << 20;

Tensor pinned(at::IntArrayRef shape, at::ScalarType type) {
  return at::empty(shape, at::TensorOptions{type}.pinned_memory(true));
}

}  // namespace

at::Device open_device(std::optional<int> gpu, int cpu_threads) {
  if (gpu) load_cuda_backend();
  if (cpu_threads > 0) {
    at::set_num_threads(cpu_threads);
  } else if (const int cores = Cores::here().usable(); cores < at::get_num_threads()) {
    at::set_num_threads(cores);
  }
  if (!gpu) return at::kCPU;

  at::Context& context = at::globalContext();
  context.lazyInitDevice(at::kCUDA);
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(false);
  context.setDeterministicCuDNN(true);
  const at::Device device = device_of(gpu);
  at::accelerator::setDeviceIndex(device.index());
  return device;
}

c10::Stream current_stream(at::Device device) { return c10::impl::VirtualGuardImpl{device.type()}.getStream(device); }

c10::Stream side_stream(at::Device device) {
  return c10::impl::VirtualGuardImpl{device.type()}.getStreamFromGlobalPool(device, /*isHighPriority=*/true);
}

Marker::Marker(at::Device device) {
  if (device.is_cuda()) *this = Marker{current_stream(device)};
}

Marker::Marker(c10::Stream stream) { event_.emplace(stream.device_type()).record(stream); }

void Marker::wait() const {
  if (event_) event_->synchronize();
}

void Marker::hold(c10::Stream stream) const {
  if (event_) event_->block(stream);
}

Tensor upload(const Tensor& source, at::Device device, at::ScalarType type) {
  if (device.is_cuda() && source.is_cpu() && at::elementSize(type) > at::elementSize(source.scalar_type())) {
    return upload(source, device, source.scalar_type()).to(type);  // Fewer bytes travel.
  }
  Tensor copy = at::empty(source.sizes(), at::TensorOptions{type}.device(device));
  const auto bytes = static_cast<std::int64_t>(copy.nbytes());
  if (!device.is_cuda() || !source.is_cpu() || bytes < staging_bytes) return copy.copy_(source);

  const std::int64_t rows = copy.size(0);
  const std::int64_t rows_at_once = std::max<std::int64_t>(1, staging_bytes / (bytes / rows));
  const auto shape = copy.narrow(0, 0, rows_at_once).sizes().vec();
  const std::array buffers{pinned(shape, type), pinned(shape, type)};
  std::array<Marker, 2> sent;
  for (std::int64_t row = 0, turn = 0; row < rows; row += rows_at_once, turn ^= 1) {
    const std::int64_t count = std::min(rows_at_once, rows - row);
    sent[turn].wait();
    const Tensor staged = buffers[turn].narrow(0, 0, count).copy_(source.narrow(0, row, count));
    copy.narrow(0, row, count).copy_(staged, /*non_blocking=*/true);
    sent[turn] = Marker{device};
  }
  Marker{device}.wait();  // Or a run of uploads would pin ever more buffers.
  return copy;
}

Download::Download(const Tensor& source) : source_{source.contiguous()}, copy_{source_} {
  if (!source_.is_cuda()) return;
  // Not an urgent one, which a group's exchanges may be using.
  const c10::Stream stream = c10::impl::VirtualGuardImpl{at::kCUDA}.getStreamFromGlobalPool(source_.device());
  Marker{source_.device()}.hold(stream);
  const c10::StreamGuard guard{stream};
  copy_ = pinned(source_.sizes(), source_.scalar_type()).copy_(source_, /*non_blocking=*/true);
  done_ = Marker{stream};
}

const Tensor& Download::get() const {
  done_.wait();
  return copy_;
}

GpuMemory gpu_memory(at::Device device) {
  const auto [free_bytes, total_bytes] = at::accelerator::getMemoryInfo(device.index());
  const auto free = static_cast<std::int64_t>(free_bytes);
  const auto total = static_cast<std::int64_t>(total_bytes);
  const auto stats = at::accelerator::getDeviceStats(device.index());
  const auto& reserved = stats.reserved_bytes[0];
  return {.total = total,
          .available = free + reserved.current - stats.allocated_bytes[0].current,
          .peak = total - free - reserved.current + reserved.peak};
}

void trim_gpu_memory(at::Device device) {
  at::accelerator::emptyCache();
  at::accelerator::resetPeakStats(device.index());
}

std::optional<int> make_room_on(at::Device device) {
  if (!device.is_cuda()) return std::nullopt;
  trim_gpu_memory(device);
  return device.index();
}

}  // namespace backlot::tensor
