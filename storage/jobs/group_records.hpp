#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "scheduler/policy/known_groups.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

/// Takes out of a report what only operators read, which is most of it. That is stored as text beside the record, so
/// that neither a script nor the scheduler has to decode it.
std::string take_details(nlohmann::json& report);

/// Reads what library/fleet.lua gives. It leaves out the records of a later release.
GroupNews read_fleet(const nlohmann::json& fleet);

/// All the groups of a fleet that is too large for one script. They are read page by page, and one reading serves
/// every caller for a quarter of a lease. Any thread may use it.
class SharedGroupList {
public:
  std::vector<Group> as_of(Instant now, ScriptRunner& scripts);

private:
  std::mutex mutex_;
  std::optional<Instant> read_at_;
  std::vector<Group> groups_;
};

}  // namespace backlot
