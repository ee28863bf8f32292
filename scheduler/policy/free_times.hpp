#pragma once

#include <functional>
#include <queue>
#include <vector>

namespace backlot {

/// In how many seconds each of some groups comes free, while waiting jobs are dealt out to them.
class FreeTimes {
public:
  void add_group(double free_in) { free_in_.push(free_in); }
  bool empty() const { return free_in_.empty(); }

  /// Gives a job of so many seconds to the first group to come free, and says when it starts.
  double start(double seconds) {
    const double first = free_in_.top();
    free_in_.pop();
    free_in_.push(first + seconds);
    return first;
  }

private:
  std::priority_queue<double, std::vector<double>, std::greater<>> free_in_;
};

}  // namespace backlot
