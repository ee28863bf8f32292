#pragma once

#include <algorithm>

#include "scheduler/policy/scheduler.hpp"

namespace backlot::test {

inline constexpr std::int64_t lease = 10'000;
inline constexpr std::int64_t ageing = 60'000;
inline constexpr Work small{.rows = 1000, .steps = 10, .frames = 124};

/// Feeds a scheduler what the store would, and applies its grants.
struct Floor {
  Scheduler scheduler{{.lease_ms = lease, .ageing_ms = ageing}};
  Instant now = 1'000'000;
  std::map<std::string, JobStatus> jobs;
  std::vector<Group> groups;
  Allowance allowance;
  std::string profile = "h3";
  std::string session;

  explicit Floor(int group_count = 1) {
    for (int i = 0; i < group_count; ++i) {
      groups.push_back({.report = {.id = "g" + std::to_string(i), .profile = "h3", .state = GroupState::ready},
                        .deadline = INT64_MAX});
    }
  }

  void sync(std::vector<JobStatus> changed = {}) {
    scheduler.observe({.now = now, .jobs = std::move(changed), .fleet = {.groups = groups}});
  }

  void pass(std::int64_t ms) {
    for (const Instant end = now + ms; now < end; sync()) now = std::min(end, now + 1000);
  }

  JobStatus& submit(const std::string& id, Priority priority = Priority::normal, const std::string& tenant = "a",
                    const Work& work = small) {
    jobs[id] = {.id = id,
                .sequence = std::ssize(jobs),
                .tenant = tenant,
                .profile = profile,
                .priority = priority,
                .allowance = allowance,
                .work = work,
                .session = session};
    sync({jobs[id]});
    return jobs[id];
  }

  template <class Kind>
  std::vector<Kind> proposed() const {
    std::vector<Kind> found;
    for (const Proposal& proposal : scheduler.propose()) {
      if (const auto* kind = std::get_if<Kind>(&proposal)) found.push_back(*kind);
    }
    return found;
  }

  Group& group(const std::string& id) { return groups.at(std::stoi(id.substr(1))); }

  JobStatus& start_next() {
    const Grant grant = proposed<Grant>().at(0);
    JobStatus& job = jobs[grant.job];
    job.state = JobState::running;
    job.attempts = grant.attempt;
    job.fence = "fence-" + job.id;
    job.group = grant.group;
    job.group_size = 1;
    job.on_gpu = true;
    job.estimate = grant.estimate;
    job.preemptible = grant.preemptible;
    job.granted_at = now;
    job.deadline = INT64_MAX;
    group(job.group).ordered.clear();
    group(job.group).lease = job.lease();
    sync({job});
    return job;
  }

  /// At a second a step.
  std::string run_next() { return finish(start_next()); }

  std::string finish(JobStatus& job) {
    pass(1000 * job.work.steps);
    job.state = JobState::succeeded;
    job.on_gpu = false;
    job.ended_at = now;
    job.gpu_seconds = job.work.steps;
    job.progress = {Stage::done, job.work.steps, job.work.frames, {.step = 1, .decode = 2, .finalize = 0.5}};
    group(job.group).lease.reset();
    sync({job});
    return job.id;
  }

  std::string run(int count) {
    std::string initials;
    while (count-- > 0) initials += run_next().front();
    return initials;
  }
};

inline constexpr std::int64_t load = 5000;

/// Groups that can load three profiles, and have just loaded h3. A job's profile is that of its id's first letter.
struct SharedFloor : Floor {
  explicit SharedFloor(int group_count = 1) : Floor{group_count} {
    for (Group& group : groups) {
      group.report.profiles = {"h3", "fast", "turbo"};
      group.report.load_ms = load;
      group.loaded_at = now;
    }
  }

  void add(const std::string& prefix, int count = 1, Priority priority = Priority::normal) {
    profile = prefix[0] == 'f' ? "fast" : prefix[0] == 't' ? "turbo" : "h3";
    while (count-- > 0) submit(prefix + std::to_string(jobs.size()), priority);
  }

  Group& order_reload() {
    const Reload reload = proposed<Reload>().at(0);
    Group& chosen = group(reload.group);
    chosen.ordered = reload.to;
    sync();
    return chosen;
  }

  void load_ordered(Group& group) {
    group.report.profile = group.ordered;
    group.report.state = GroupState::loading;
    pass(load);
    group.report.state = GroupState::ready;
    group.loaded_at = now;
    sync();
  }

  /// For one group: each job's initial, '>' for a reload, and '.' for a second in which nothing happens.
  std::string story(std::size_t length) {
    std::string story;
    while (story.size() < length) {
      if (!proposed<Grant>().empty()) {
        story += run_next().front();
      } else if (!proposed<Reload>().empty()) {
        load_ordered(order_reload());
        story += '>';
      } else {
        pass(1000);
        story += '.';
      }
    }
    return story;
  }
};

}  // namespace backlot::test
