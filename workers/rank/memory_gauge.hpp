#pragma once

#include <atomic>

#include "scheduler/job/group.hpp"

namespace backlot {

/// The memory that this rank uses. Any thread may read it.
class MemoryGauge {
public:
  /// For the model's thread, which has the CUDA context, and may wait for the driver.
  void sample_gpu();
  MemoryUse read() const;

private:
  std::atomic<std::int64_t> gpu_used_ = 0;
  std::atomic<std::int64_t> gpu_total_ = 0;
};

}  // namespace backlot
