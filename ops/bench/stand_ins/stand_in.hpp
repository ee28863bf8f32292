#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "storage/jobs/job_store.hpp"
#include "storage/redis/subscription.hpp"

namespace backlot::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// From a group's becoming free until it learnt of its next job.
struct Gap {
  Clock::time_point from;
  Clock::time_point to = Clock::time_point::max();
};

/// What all stand-ins have done between them.
struct Counts {
  std::atomic<int> groups_started = 0;
  std::atomic<int> jobs_taken = 0;
  std::atomic<int> jobs_published = 0;
  std::atomic<int> refusals = 0;  ///< Of a write, because its lease had ended.
  std::atomic<int> failed_calls = 0;
};

/// A worker host with one group of four GPUs, as Redis sees it: the calls of GroupLife, Attempt and the reporter, at
/// their times. It renders and stores nothing. It has a thread of its own.
class StandIn {
public:
  StandIn(JobStore& store, int number, Seconds job_length, Counts& counts);

  /// One after each job. The last may be open.
  std::vector<Gap> gaps();

private:
  using Action = std::function<void()>;

  void run(const std::stop_token& stop);
  void at(Clock::time_point time, Action action);
  void every(Clock::duration period, Clock::time_point first, const Action& action);

  void report();
  void take(const JobStatus& job, int fleet_size);
  void plan_renewals(const JobStatus& job, Clock::time_point start, Clock::duration length, int fleet_size);
  void hand_off(Clock::time_point free_at);
  void note(Verdict verdict);

  JobStore& store_;
  Seconds job_length_;
  Counts& counts_;
  std::mt19937 random_;
  GroupReport report_;
  Clock::time_point next_report_at_;
  std::string holding_;
  std::string finished_;

  std::mutex mutex_;  ///< For the agenda and the gaps.
  std::condition_variable_any agenda_changed_;
  std::multimap<Clock::time_point, Action> agenda_;
  std::vector<Gap> gaps_;

  Subscription hints_;
  std::jthread thread_;
};

}  // namespace backlot::bench
