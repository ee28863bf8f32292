#pragma once

#include <optional>
#include <span>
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
  /// The same for several grants, which share their round trips.
  void commit(std::span<const Grant> grants);
  /// The next plan reads this group's record again.
  void doubt(const std::string& group);
  void announce_forecast();
  /// Whether jobs were waiting as of the last plan.
  bool has_backlog() const;
  std::size_t fleet_size() const;

private:
  struct Reign {
    Term term;
    Scheduler scheduler;
    std::int64_t primary = 0;  ///< The number of the Redis that the scheduler has its view from.
  };

  void heed(const Proposal& proposal, Verdict verdict);

  JobStore& store_;
  std::string name_;
  SchedulingPolicy policy_;
  std::chrono::milliseconds term_length_{};
  std::optional<Reign> reign_;
};

}  // namespace backlot
