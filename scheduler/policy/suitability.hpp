#pragma once

#include <string>
#include <vector>

#include "scheduler/policy/round.hpp"

namespace backlot {

/// The living groups, sorted into kinds that any job of one profile finds alike. A fleet of any size has only a few,
/// so a job is compared with each kind and not with each group.
class GroupKinds {
public:
  GroupKinds(const Round& round, const std::string& profile);

  /// Of a living group.
  std::size_t kind_of(const Group& group) const;

private:
  friend class Suitability;

  struct Traits {
    bool has_profile;
    bool serving;
    bool loading;
    bool offers_profile;
    bool mismatched;
    std::optional<int> max_rows;

    bool operator==(const Traits&) const = default;
  };
  struct Kind {
    Traits traits;
    std::vector<const Group*> groups;

    const Group& example() const { return *groups.front(); }
    bool serves() const { return traits.has_profile && traits.serving; }
    /// Now, or once it is back from a failure, a load or another profile.
    bool may_have_room(const JobStatus& job) const;
  };

  Traits traits_of(const Group& group) const;

  Instant now_;
  std::string profile_;
  std::vector<Kind> kinds_;
};

/// Which of the groups that serve a job's profile may have it. It waits for one with room, and then for one that has
/// not failed it, as long as there is such. If no living group has room, any may have it, and will refuse it with the
/// reason.
class Suitability {
public:
  Suitability(const GroupKinds& kinds, const JobStatus& job);

  bool suits(const Group& group, std::size_t kind) const { return able_[kind] && !(is_choosy_ && failed_it(group)); }
  bool suits_all() const { return suits_all_; }

private:
  bool failed_it(const Group& group) const { return job_.failed_on.contains(group.report.id); }

  const JobStatus& job_;
  std::vector<bool> able_;  ///< By kind.
  bool is_choosy_ = false;  ///< Some groups have failed it, and an able one has not.
  bool suits_all_ = true;
};

}  // namespace backlot
