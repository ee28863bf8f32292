// backlot-stand-ins REDIS_URL GROUPS JOB_SECONDS WAITING SECONDS: the workers and clients of fleet_bench.py.
//
// It prints a line of JSON when it has filled the queue, when it begins to measure, and when it has measured for
// SECONDS. It goes on until its input ends.

#include <iostream>
#include <list>

#include <fmt/core.h>

#include "ops/bench/stand_ins/stand_in.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::bench {
namespace {

using namespace std::chrono_literals;

constexpr int tenants = 8;
constexpr QueueLimits no_limits{.max_jobs = INT32_MAX, .max_bytes = std::int64_t{1} << 40};

NewJob job_of(int tenant) {
  constexpr int frames = 124;
  constexpr int steps = 8;
  return {.id = new_job_id(),
          .request = {.tenant = fmt::format("tenant-{}", tenant % tenants),
                      .profile = "h3",
                      .family = "h3",
                      .model = "h3",
                      .spec = {std::string(400, 'a'), {1344, 768}, frames, steps}},
          .work = {.rows = 37'710, .steps = steps, .frames = frames, .prompt_rows = 400}};
}

void fill_queue(JobStore& store, int waiting) {
  constexpr int jobs_at_once = 10;
  for (int filled = 0; filled < waiting; filled += jobs_at_once) {
    std::vector<NewJob> jobs(std::min(jobs_at_once, waiting - filled));
    for (NewJob& job : jobs) job = job_of(filled / jobs_at_once);
    invariant(store.submit_takes(jobs, no_limits).verdict == Verdict::done, "a queue with no limit takes any job");
  }
}

/// Submits one job for each that a group takes.
void keep_queue_full(const std::stop_token& stop, JobStore& store, Counts& counts, std::atomic<int>& submitted) {
  while (!stop.stop_requested()) {
    int number = submitted;
    if (number >= counts.jobs_taken) {
      std::this_thread::sleep_for(20ms);
    } else if (submitted.compare_exchange_strong(number, number + 1)) {
      try {
        store.submit(job_of(number), no_limits);
      } catch (const Failure&) {
        ++counts.failed_calls;
      }
    }
  }
}

Json idleness(std::list<StandIn>& groups, Clock::time_point from, Clock::time_point to) {
  double idle = 0;
  std::vector<double> lengths;
  for (StandIn& group : groups) {
    for (const Gap& gap : group.gaps()) {
      if (gap.to < from || gap.from > to) continue;
      idle += Seconds{std::min(gap.to, to) - std::max(gap.from, from)}.count();
      lengths.push_back(Seconds{std::min(gap.to, Clock::now()) - gap.from}.count());
    }
  }
  std::ranges::sort(lengths);
  const auto at_percent = [&](std::size_t percent) {
    return lengths.empty() ? Json{} : Json(lengths[(lengths.size() - 1) * percent / 100]);
  };
  return {{"idle_share", idle / (Seconds{to - from}.count() * groups.size())},
          {"median_gap", at_percent(50)},
          {"p99_gap", at_percent(99)}};
}

void say(const Json& line) { std::cout << to_text(line) << '\n' << std::flush; }

void run(const RedisUrl& redis, int group_count, Seconds job_length, int waiting, Seconds window) {
  JobStore store{redis};
  fill_queue(store, waiting);
  say({{"filled", waiting}});

  Counts counts;
  std::list<StandIn> groups;
  for (int number = 0; number < group_count; ++number) groups.emplace_back(store, number, job_length, counts);
  std::atomic<int> submitted = 0;
  std::array<std::jthread, tenants> clients;
  for (std::jthread& client : clients)
    client = std::jthread{keep_queue_full, std::ref(store), std::ref(counts), std::ref(submitted)};

  const Clock::time_point began = Clock::now();
  while (counts.groups_started < group_count) std::this_thread::sleep_for(20ms);
  const Seconds until_all_started = Clock::now() - began;
  std::this_thread::sleep_for(job_length);
  say({{"seconds_until_all_started", until_all_started.count()}});

  const Clock::time_point from = Clock::now();
  const int published_before = counts.jobs_published;
  std::this_thread::sleep_for(window);
  const int jobs = counts.jobs_published - published_before;
  Json result = idleness(groups, from, Clock::now());
  result.update({{"jobs", jobs}, {"refusals", counts.refusals.load()}, {"failed_calls", counts.failed_calls.load()}});
  say(result);

  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  std::_Exit(0);  // Ending thousands of subscriptions in turn would take minutes.
}

}  // namespace
}  // namespace backlot::bench

int main(int argc, char** argv) {
  using namespace backlot;
  try {
    if (argc != 6) throw std::invalid_argument{"usage: backlot-stand-ins REDIS_URL GROUPS JOB_SECONDS WAITING SECONDS"};
    bench::run(RedisUrl::parse(argv[1]), std::stoi(argv[2]), bench::Seconds{std::stod(argv[3])}, std::stoi(argv[4]),
               bench::Seconds{std::stod(argv[5])});
  } catch (...) {
    fmt::print(stderr, "backlot-stand-ins: {}\n", current_error().message);
    return 2;
  }
}
