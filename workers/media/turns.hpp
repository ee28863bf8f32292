#pragma once

#include <condition_variable>
#include <mutex>

namespace backlot {

/// Lets only so many threads at once do something that takes much memory. Take a turn with std::lock_guard.
/// It is not std::counting_semaphore, which can miss a release in libstdc++ (GCC bug 104928).
class Turns {
public:
  explicit Turns(int count) : free_{count} {}

  void lock() {
    std::unique_lock lock{mutex_};
    freed_.wait(lock, [this] { return free_ > 0; });
    --free_;
  }
  void unlock() {
    const std::lock_guard lock{mutex_};
    ++free_;
    freed_.notify_one();
  }

private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int free_;
};

}  // namespace backlot
