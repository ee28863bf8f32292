#pragma once

#include <chrono>

#include "workers/engine/bench_report.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::tensor {

/// Fills in `timing` from a first call and `repeats` more, each until the device has done what it queued.
template <class Action>
StageTiming time_calls(StageTiming timing, at::Device device, int repeats, const Action& action) {
  const auto seconds_of_call = [&] {
    const auto start = std::chrono::steady_clock::now();
    action();
    Marker{device}.wait();
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  };
  Marker{device}.wait();
  timing.first_seconds = seconds_of_call();
  for (int call = 0; call < repeats; ++call) timing.samples.push_back(seconds_of_call());
  if (device.is_cuda()) timing.peak_gpu_bytes = gpu_memory(device).peak;
  return timing;
}

}  // namespace backlot::tensor
