#pragma once

#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "workers/engine/mesh.hpp"

namespace backlot::tensor {

/// For a call that may never return and cannot be interrupted. It runs on a thread of its own, which is left behind if
/// the deadline passes, so `action` must own all that it uses. What it throws in time is thrown here.
template <class Action>
[[nodiscard]] bool returns_by(Deadline deadline, Action action) {
  std::packaged_task<void()> task{std::move(action)};
  std::future<void> outcome = task.get_future();
  std::thread thread{std::move(task)};
  if (outcome.wait_until(deadline) == std::future_status::timeout) {
    thread.detach();
    return false;
  }
  thread.join();
  outcome.get();
  return true;
}

}  // namespace backlot::tensor
