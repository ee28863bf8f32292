#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "scheduler/job/group.hpp"
#include "scheduler/policy/fair_queue.hpp"
#include "scheduler/policy/known_groups.hpp"

namespace backlot {

/// A place in the store's record of changes. The default is its beginning.
struct ChangeCursor {
  std::int64_t live = 0;
  std::int64_t ended = -1;  ///< -1: only the last few, which are enough to learn costs from.
};

/// The present status of the jobs that changed after some cursor, and news of the groups.
struct Changes {
  Instant now = 0;
  std::vector<JobStatus> jobs;
  std::vector<std::string> deleted;
  GroupNews fleet;
  bool paused = false;
  ChangeCursor cursor;
  bool more = false;
};

struct Grant {
  std::string job;
  int attempt = 0;
  std::string group;
  Cost estimate;
  bool preemptible = true;
};
struct Expire {
  Lease lease;
};
struct Preempt {
  Lease lease;
};
struct Reload {
  std::string group;
  std::string from;  ///< Profiles.
  std::string to;
};
using Proposal = std::variant<Grant, Expire, Preempt, Reload>;

/// When the first waiting jobs should finish.
struct Forecast {
  struct Place {
    int position = 0;  ///< From 1.
    std::optional<double> seconds;
  };
  Instant at = 0;
  std::map<std::string, Place> places;
  std::map<std::string, Place> last_places;  ///< By profile, to extrapolate from for a job that is not listed.
  std::vector<Backlog> backlogs;

  Place place_of(const Job& job) const;
};

struct SchedulingPolicy {
  std::int64_t lease_ms = 10'000;
  std::int64_t ageing_ms = 600'000;
};

/// Decides who runs where. It only proposes: the store checks and commits, and what came of it arrives with the next
/// changes. All that it knows comes from those, so a successor rebuilds it by reading them from the beginning.
class Scheduler {
public:
  explicit Scheduler(SchedulingPolicy policy) : policy_{policy}, groups_{policy.lease_ms / 5} {}

  const ChangeCursor& cursor() const { return cursor_; }
  GroupQuery group_query() const { return groups_.query(); }
  void observe(Changes changes);
  /// False while there are changes or groups to be read.
  bool caught_up() const { return !more_ && groups_.is_current(); }

  /// For a group whose record may have changed.
  void doubt(const std::string& group) { groups_.doubt(group); }

  /// For a job that the store no longer has.
  void forget(const std::string& job);

  /// Nothing, until the changes have been read to their end.
  std::vector<Proposal> propose() const;
  Forecast forecast() const;
  std::size_t fleet_size() const { return groups_.by_id().size(); }
  bool has_backlog() const { return jobs_.size() > running_.size(); }

private:
  void record(JobStatus job);
  void note_last_job(const JobStatus& job);
  const JobStatus* job_on(const Group& group) const;

  SchedulingPolicy policy_;
  ChangeCursor cursor_;
  bool more_ = true;
  bool paused_ = false;
  Instant now_ = 0;
  Instant reap_from_ = 0;
  std::unordered_map<std::string, std::unique_ptr<JobStatus>> jobs_;  ///< Never iterated: its order would not replay.
  std::map<std::string, const JobStatus*> running_;
  std::map<std::string, FairQueue> queues_;  ///< By profile.
  /// By profile: when it last had a job on a GPU, or none waiting.
  std::map<std::string, Instant> served_at_;
  KnownGroups groups_;
  std::unordered_map<std::string, JobStatus> last_jobs_;  ///< By group.
};

BACKLOT_DECLARE_JSON(ChangeCursor);
BACKLOT_DECLARE_JSON(GroupQuery);
BACKLOT_DECLARE_JSON(Grant);
BACKLOT_DECLARE_JSON(Reload);
BACKLOT_DECLARE_JSON(Backlog);
BACKLOT_DECLARE_JSON(Forecast::Place);
BACKLOT_DECLARE_JSON(Forecast);

}  // namespace backlot
