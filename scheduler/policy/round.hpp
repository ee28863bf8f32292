#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/policy/scheduler.hpp"
#include "scheduler/policy/waiting_line.hpp"

namespace backlot {

/// How soon a high job could have a seat, soonest first.
enum class Availability { idle, held, coming_free, preemptible, loading, none };

/// A group that is serving or loading, as one round sees it.
struct Seat {
  const Group* group = nullptr;
  const JobStatus* job = nullptr;                  ///< That has its lease.
  const JobStatus* last_job = nullptr;             ///< That it was granted, whatever became of it.
  Availability availability = Availability::none;  ///< None once a job has taken it, in this round.
  std::string_view profile = group->profile();

  bool open_to(Priority level) const {
    return level == Priority::high ? availability != Availability::none : availability == Availability::idle;
  }
};

/// A profile that has jobs which could start.
struct Demand {
  std::string profile;
  const FairQueue* queue;
  std::int64_t unserved_ms;
  Priority standing;  ///< Of its first job, when the round began.
  WaitingLine line;
};

/// One pass of matching waiting jobs to groups. It holds what placement.hpp and reloading.hpp both look at and change.
/// docs/scheduling.md gives the rules.
struct Round {
  /// `all_seats` are in a fixed order, and so is what comes of them.
  Round(Instant now, SchedulingPolicy policy, std::vector<Seat> all_seats, TenantCounts on_gpus);

  void add_profile(const std::string& name, const FairQueue& queue, Instant served_at);

  /// Which jobs start, which are preempted, and which groups change their profile.
  std::vector<Proposal> run() &&;

  /// For the next segment of the live session that it last worked for.
  bool held(const Seat& seat) const;
  std::optional<Priority> standing_of(std::string_view profile) const;
  /// It has waited long enough to go ahead of high jobs.
  bool aged(std::string_view profile) const;
  int groups_of(std::string_view profile) const;

  /// Keeps the seat from the rest of the round, and preempts its job if need be.
  void take(Seat& seat);
  /// The same, and counts it as that demand's from now on.
  void take_for(Seat& seat, const Demand& demand);

  Instant now;
  SchedulingPolicy policy;
  std::vector<const Group*> living;  ///< With those that take no jobs for now.
  std::vector<Seat> seats;
  TenantCounts on_gpus;
  std::vector<Demand> demands;
  std::vector<Proposal> proposals;
  bool aged_job_waits = false;

private:
  Availability availability_of(const Seat& seat) const;

  std::map<std::string_view, int> seats_by_profile_;
};

inline int levels_between(Priority above, Priority below) { return static_cast<int>(above) - static_cast<int>(below); }

/// The job to preempt first sorts first: the lowest, then the newest.
inline std::pair<Priority, std::int64_t> worth(const JobStatus* job) {
  return job ? std::pair{job->priority, -job->sequence} : std::pair<Priority, std::int64_t>{};
}

}  // namespace backlot
