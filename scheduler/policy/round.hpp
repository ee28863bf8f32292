#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/policy/scheduler.hpp"

namespace backlot {

/// How far into a queue the scheduler looks, so that a round costs the same however long the queue is.
inline constexpr int horizon = 1000;

using TenantCounts = std::map<std::string, int>;

/// One profile's waiting jobs that could start now, in their order.
class Line {
public:
  Line(const FairQueue& queue, Instant now) : walk_{queue, now}, now_{now} {}

  /// The same until pop(), unless its tenant reaches its limit of running jobs.
  std::optional<FairQueue::Turn> head(const TenantCounts& on_gpus);
  void pop() { head_.reset(); }

private:
  FairQueue::Walk walk_;
  Instant now_;
  std::optional<FairQueue::Turn> head_;
  int seen_ = 0;
};

/// One pass of matching waiting jobs to groups: which start, which are preempted, and which groups change their
/// profile. docs/scheduling.md gives the rules.
class Round {
public:
  struct Seat {
    const Group* group = nullptr;
    const JobStatus* job = nullptr;       ///< That has its lease.
    const JobStatus* last_job = nullptr;  ///< That it was granted, whatever became of it.
    bool taken = false;                   ///< By a job, in this round.
    std::string profile = group->profile();
  };

  /// `seats` are in a fixed order, and so is what comes of them.
  Round(Instant now, SchedulingPolicy policy, std::vector<Seat> seats, TenantCounts on_gpus);
  void add_profile(const std::string& name, const FairQueue& queue, Instant served_at);
  std::vector<Proposal> run() &&;

private:
  struct Demand {
    std::string profile;
    const FairQueue* queue;
    std::int64_t unserved_ms;
    Priority standing;  ///< Of its first job, when the round began.
    Line line;
  };
  /// How soon a high job could have a group, soonest first.
  enum class Opening { idle, held, coming_free, preemptible, loading, none };

  Opening opening_of(const Seat& seat) const;
  bool held(const Seat& seat) const;
  bool open_to(const Seat& seat, Priority level) const;
  std::optional<Priority> standing_of(const std::string& profile) const;
  bool aged(const std::string& profile) const;
  int groups_of(const std::string& profile) const;

  void place(Demand& demand, Priority level);
  Seat* seat_for(const JobStatus& job);
  void take(Seat& seat);

  void give_turn(const Demand& demand);
  Priority strongest_claim(const Seat& seat) const;
  void reload_for(const Demand& demand, Priority level);
  bool may_reload(const Seat& seat, const std::string& profile, Priority level) const;
  double longest_wait(const Demand& demand, Priority level) const;
  void reload(Seat& seat, const std::string& profile);

  Instant now_;
  SchedulingPolicy policy_;
  std::vector<Seat> seats_;
  TenantCounts on_gpus_;
  std::vector<Demand> demands_;
  std::vector<Demand*> neediest_first_;
  std::vector<Proposal> proposals_;
  bool aged_job_waits_ = false;
};

}  // namespace backlot
