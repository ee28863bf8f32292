#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/job/job.hpp"

namespace backlot {

class ScriptRunner;

/// What a list's filters ask of a job. None of it ever changes.
struct JobCard {
  Instant created_at = 0;
  std::string profile;
  std::string model;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::string words;  ///< Those of its searched_text(), with spaces between.
};

/// Reads jobs' cards from Redis, and keeps them, since opening a packed job takes far longer than testing its card.
/// A card may outlive its job, so it can rule a job out, and only Redis can say that one exists. Any thread may call
/// it.
///
/// When it is full, the tenant that has the most gives up the cards of its oldest jobs. So a search through more than
/// fits still finds the newest here, and takes nothing from tenants that have less.
class JobCards {
public:
  explicit JobCards(ScriptRunner& scripts, std::size_t most_bytes = std::size_t{256} << 20)
      : scripts_{scripts}, most_bytes_{most_bytes} {}

  /// One for each of these jobs of the tenant's, or null for one that is gone. It blocks and fails as JobStore does.
  std::vector<std::shared_ptr<const JobCard>> of(const std::string& tenant, std::span<const std::string> ids);

private:
  struct Drawer {
    std::map<std::string, std::shared_ptr<const JobCard>> cards;
    std::size_t bytes = 0;
  };

  std::vector<std::shared_ptr<const JobCard>> kept(const std::string& tenant, std::span<const std::string> ids);
  void keep(const std::string& tenant, const std::string& id, const std::shared_ptr<const JobCard>& card);

  ScriptRunner& scripts_;
  const std::size_t most_bytes_;
  std::mutex mutex_;
  std::map<std::string, Drawer> drawers_;  ///< By tenant.
  std::size_t bytes_ = 0;
};

}  // namespace backlot
