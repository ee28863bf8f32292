#pragma once

#include <deque>
#include <functional>
#include <future>

namespace backlot::backup {

/// Runs a few tasks at once, since most of the time of a small object is spent waiting for the store. Their results and
/// exceptions arrive in order, on the caller's thread.
template <class Result>
class Crew {
public:
  explicit Crew(std::function<void(Result)> take) : take_{std::move(take)} {}

  void add(std::function<Result()> task) {
    constexpr std::size_t at_once = 8;
    if (running_.size() == at_once) take_oldest();
    running_.push_back(std::async(std::launch::async, std::move(task)));
  }

  void finish() {
    while (!running_.empty()) take_oldest();
  }

private:
  void take_oldest() {
    take_(running_.front().get());
    running_.pop_front();
  }

  std::function<void(Result)> take_;
  std::deque<std::future<Result>> running_;
};

}  // namespace backlot::backup
