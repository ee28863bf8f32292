#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheduler/job/group.hpp"

namespace backlot {

/// Where the pages of a fleet begin, and what follows the last of them.
inline constexpr const char* first_page = "0";

/// What to read of a fleet that is too large to be read at once.
struct GroupQuery {
  std::vector<std::string> named;
  std::optional<std::string> page;
};

/// All of a small fleet, or what was asked of a large one.
struct GroupNews {
  std::vector<Group> groups;
  std::vector<std::string> named;  ///< Any of these that is not among the groups has gone.
  int fleet_size = 0;
  std::optional<std::string> next_page;
  int page_size = 0;

  bool is_whole() const { return std::ssize(groups) >= fleet_size; }
};

/// The scheduler's copy of the groups' records. In a large fleet it reads a group again when that may have changed,
/// so a round does not read them all. Hints can be lost and heartbeats give none, so it also goes through the fleet
/// page by page, at an even pace, once in each period.
class KnownGroups {
public:
  explicit KnownGroups(std::int64_t period_ms) : period_ms_{period_ms} {}

  const std::map<std::string, Group>& by_id() const { return groups_; }

  void doubt(const std::string& group) { doubted_.insert(group); }
  GroupQuery query() const;
  /// After a silence every record is too old, and all the pages are due at once. True if it has now seen the whole
  /// fleet once more.
  bool observe(GroupNews news, Instant now, bool after_silence);
  /// Nothing is due to be read.
  bool is_current() const { return doubted_.empty() && !page_is_due(); }

private:
  struct Pass {
    Instant began_at = 0;
    bool hurried = false;
    std::string page = first_page;
    std::int64_t groups_read = 0;
  };

  bool page_is_due() const;

  std::int64_t period_ms_;
  Instant now_ = 0;
  int fleet_size_ = 0;
  Pass pass_;
  std::map<std::string, Group> groups_;
  std::set<std::string> doubted_;
};

}  // namespace backlot
