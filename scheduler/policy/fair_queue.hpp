#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "scheduler/job/work.hpp"
#include "scheduler/policy/cost_model.hpp"

namespace backlot {

/// The jobs that one tenant has waiting for one profile at one priority.
struct Backlog {
  std::string profile;
  Priority priority = Priority::normal;
  std::string tenant;
  int waiting = 0;
  Instant oldest = 0;  ///< When the first of them was accepted.
};

/// The order in which one profile's waiting jobs get a group: by priority, then the tenant that has had the fewest
/// GPU-seconds at that priority, then by age.
///
/// A priority that has been passed over for `ageing` times its distance from the top one gets the next turn. It is
/// the priority that ages, not the job, or an old backlog would outrank every newcomer.
class FairQueue {
  struct Share {
    double settled = 0;   ///< GPU-seconds used, over the weight.
    double reserved = 0;  ///< And those that running attempts are expected to use.
    int live_jobs = 0;
    std::map<std::int64_t, const JobStatus*> waiting;
  };
  struct Tier {
    std::map<std::string, Share> tenants;
    std::size_t waiting = 0;
    std::optional<Instant> passed_over_since;
  };

public:
  explicit FairQueue(std::int64_t ageing_ms) : ageing_ms_{ageing_ms} {}

  /// Takes in a job's new status. `before` is null for a job that is new here. `after` must stay where it is, and as
  /// it is, until it has been passed as `before` or has ended.
  void update(const JobStatus* before, const JobStatus& after, Instant now);

  const CostModel& costs() const { return costs_; }
  bool empty() const;
  std::vector<Backlog> backlogs() const;

  struct Turn {
    const JobStatus* job;
    bool aged;          ///< It goes ahead of a higher priority.
    Priority standing;  ///< That priority, or else its own. It never rises in a walk.
  };

  /// Goes through the waiting jobs as if each were granted in turn. Any update invalidates it.
  class Walk {
  public:
    Walk(const FairQueue& queue, Instant now);
    std::optional<Turn> next();
    void skip_tenant(const std::string& tenant);

  private:
    struct Lane {
      double used;
      std::map<std::int64_t, const JobStatus*>::const_iterator head, end;
    };
    const FairQueue& queue_;
    std::array<std::vector<Lane>, 3> lanes_;
    std::array<std::int64_t, 3> passed_over_ms_{};
  };

private:
  static Share& join(Tier& tier, const std::string& tenant);
  void note_grant(Priority priority, Instant now);

  std::int64_t ageing_ms_;
  std::array<Tier, 3> tiers_;
  CostModel costs_;
  int group_size_ = 1;
};

/// How long the job will hold a group if it starts now.
double group_seconds(const JobStatus& job, const Cost& cost);

}  // namespace backlot
