#pragma once

#include <optional>
#include <string>

#include "scheduler/policy/scheduler.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot {

/// One candidate for the scheduler's seat: the Scheduler, and the round that ties it to the store. The scheduler actor
/// and the simulator both run this. For one thread at a time.
class Leader {
public:
  Leader(JobStore& store, std::string name, SchedulingPolicy policy)
      : store_{store}, name_{std::move(name)}, policy_{policy} {}

  /// Takes the lead if it is free, or keeps it for another `duration`. False: another leads.
  bool campaign(std::chrono::milliseconds duration);
  void resign();
  bool leading() const { return reign_.has_value(); }

  /// Reads what has changed, and says what should be done about it.
  std::vector<Proposal> plan();
  /// Steps down if the term is refused. True if the proposal was carried out.
  bool commit(const Proposal& proposal);
  void announce_forecast();
  /// Whether jobs were waiting as of the last plan.
  bool has_backlog() const;

private:
  struct Reign {
    Term term;
    Scheduler scheduler;
  };

  JobStore& store_;
  std::string name_;
  SchedulingPolicy policy_;
  std::optional<Reign> reign_;
};

}  // namespace backlot
