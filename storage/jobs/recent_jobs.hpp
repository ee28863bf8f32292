#pragma once

#include "storage/jobs/listing.hpp"

namespace backlot {

/// Goes through the ids of a tenant's jobs, the newest first, for a list that has numbered pages and a total. Unlike a
/// JobListing it opens no job, since it must count them all. It blocks and fails as JobStore does.
class RecentJobs {
public:
  /// `status` is in MiniMax's words, or empty for any. No id before `as_far_as` is given.
  RecentJobs(ScriptRunner& scripts, JobCards& cards, std::string tenant, std::string as_far_as, std::string status,
             JobFilter filter);

  bool has_more() const { return !has_fetched_all_ || !fetched_.empty(); }
  /// The next few that match, which may be none.
  std::vector<std::string> next();

private:
  void fetch();

  ScriptRunner& scripts_;
  JobCards& cards_;
  std::string tenant_;
  std::string as_far_as_;
  std::string status_;
  JobFilter filter_;
  std::optional<std::string> last_fetched_;
  std::vector<std::string> fetched_;
  bool has_fetched_all_ = false;
};

}  // namespace backlot
