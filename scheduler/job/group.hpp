#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"

namespace backlot {

enum class GroupState { loading, ready, busy, failed, draining };

/// In bytes. The GPU's are 0 for a rank that has none, and count all of its users.
struct MemoryUse {
  std::int64_t resident = 0;
  std::int64_t gpu_used = 0;
  std::int64_t gpu_total = 0;
};

struct RankInfo {
  int pid = 0;
  std::string device;
  std::string gpu;  ///< Its name. Empty on a CPU.
  MemoryUse memory;
};

/// An end of a group's ranks.
struct Restart {
  Instant at = 0;  ///< On the worker's clock.
  Error cause;
};

/// What a group says of itself.
struct GroupReport {
  std::string id;
  std::string host;
  std::string profile;
  GroupState state = GroupState::loading;
  std::string detail;  ///< Why it is not ready.
  std::vector<RankInfo> ranks;
  int restarts = 0;
  std::optional<Capabilities> model;              ///< Absent unless a model is loaded.
  Features features = first_release_features();   ///< For the jobs of its profile.
  std::string tokenizer;                          ///< The prefix of its files in the object store.
  std::vector<std::string> profiles;              ///< Those that it would load if it were told to.
  std::map<std::string, int> room;                ///< The max_rows of each profile that it has ever loaded.
  std::map<std::string, Parameters> input_sizes;  ///< By profile, where its checkpoint states any.
  std::int64_t load_ms = 0;                       ///< How long its last load took.
  std::vector<Restart> last_restarts;
  /// By name: the source's revision, the versions of libraries, and the files that were last loaded.
  std::map<std::string, std::string> setup;
};

struct Group {
  GroupReport report;
  Instant deadline = 0;  ///< Without a new report by then, it is taken for dead.
  Instant quarantined_until = 0;
  std::optional<Lease> lease;
  std::string ordered;  ///< The profile that it was told to load, until it has had a job of that profile.
  Instant loaded_at = 0;
  bool drained = false;  ///< An operator wants it to get no more jobs.
  /// The fingerprint that its profile is served with, if its own is another. It then gets no jobs.
  std::string expected_weights;

  /// The one that it has, or is about to have.
  const std::string& profile() const { return ordered.empty() ? report.profile : ordered; }
  bool offers(const std::string& profile) const;
  bool has_features_for(const JobStatus& job) const;
  /// Nothing until it has loaded the profile once.
  std::optional<int> max_rows_for(const std::string& profile) const;
  /// True also while it cannot say.
  bool has_room_for(const JobStatus& job) const;

  /// Why it takes no jobs, if that is for a fault of its own or of its settings.
  std::string trouble() const;

  bool alive(Instant now) const { return now < deadline; }
  /// Has its model loaded and will take jobs, now or after the present one.
  bool serving(Instant now) const;
  /// Will be serving once it has loaded profile().
  bool loading(Instant now) const;
  bool idle(Instant now) const { return serving(now) && report.state == GroupState::ready && !lease; }
};

BACKLOT_DECLARE_JSON(GroupState);
BACKLOT_DECLARE_JSON(MemoryUse);
BACKLOT_DECLARE_JSON(RankInfo);
BACKLOT_DECLARE_JSON(Restart);
BACKLOT_DECLARE_JSON(GroupReport);
BACKLOT_DECLARE_JSON(Group);

}  // namespace backlot
