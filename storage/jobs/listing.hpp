#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/jobs/job_cards.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot {

/// A job must have all that is set.
struct JobFilter {
  std::string profile;
  std::string model;               ///< If a job was asked for by this name, it need not have the profile.
  std::vector<std::string> words;  ///< Folded. Each is the job's id, or occurs in its searched_text().
  std::map<std::string, std::string> metadata;
  std::optional<Instant> created_from;
  std::optional<Instant> created_before;

  bool admits(const std::string& id, const JobCard& card) const;
  bool operator==(const JobFilter&) const = default;
};

/// Reads one page of a tenant's jobs. That may take many short scripts, so its caller can stop between them, and go on
/// later from any thread. It blocks and fails as JobStore does.
class JobListing {
public:
  JobListing(ScriptRunner& scripts, std::string tenant, PageRequest wanted);
  JobListing(ScriptRunner& scripts, std::string tenant, PageRequest wanted, JobFilter filter, JobCards& cards);

  /// Whether the page is complete. If it is not, the deadline has passed and reached() has moved on.
  bool read_until(std::chrono::steady_clock::time_point deadline);

  const JobPage& page() const { return page_; }
  /// The page has every wanted job up to this id, so another can begin after it.
  const std::optional<std::string>& reached() const { return reached_; }

private:
  void fetch_ids();
  void fetch_candidates();
  void sift();
  void read_jobs();

  ScriptRunner& scripts_;
  std::string tenant_;
  PageRequest wanted_;
  JobFilter filter_;
  JobCards* cards_ = nullptr;             ///< Only if there is something to filter.
  std::optional<std::string> as_far_as_;  ///< No id beyond it has the dates.

  // An id is fetched, then sifted by its card, and then its job is read. Each cursor is the last id to pass that stage.
  std::optional<std::string> fetched_;
  std::deque<std::string> to_sift_;
  std::optional<std::string> sifted_;
  std::vector<std::string> to_read_;
  std::optional<std::string> reached_;

  int fetches_ = 0;
  bool takes_shortcut_ = false;
  bool has_fetched_all_ = false;
  JobPage page_;
  std::int64_t page_bytes_ = 0;
};

}  // namespace backlot
