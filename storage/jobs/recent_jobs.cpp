#include "storage/jobs/recent_jobs.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

RecentJobs::RecentJobs(ScriptRunner& scripts, JobCards& cards, std::string tenant, std::string as_far_as,
                       std::string status, JobFilter filter)
    : scripts_{scripts},
      cards_{cards},
      tenant_{std::move(tenant)},
      as_far_as_{std::move(as_far_as)},
      status_{std::move(status)},
      filter_{std::move(filter)} {}

void RecentJobs::fetch() {
  constexpr int count = 1500;
  const Json args{{"tenant", tenant_}, {"after", last_fetched_}, {"as_far_as", as_far_as_}, {"count", count}};
  read_field(scripts_.run("list_ids", args), "ids", fetched_);
  has_fetched_all_ = std::ssize(fetched_) < count;
  if (!fetched_.empty()) last_fetched_ = fetched_.back();
}

std::vector<std::string> RecentJobs::next() {
  constexpr std::ptrdiff_t most_at_once = 200;
  if (fetched_.empty()) fetch();
  std::ptrdiff_t read = std::min(most_at_once, std::ssize(fetched_));
  std::vector<std::string> ids(fetched_.begin(), fetched_.begin() + read);
  if (!status_.empty()) {
    const Json slice = scripts_.run("list_by_task_status", {{"ids", std::exchange(ids, {})}, {"status", status_}});
    read_field(slice, "ids", ids);
    read = slice["read"];
  }
  fetched_.erase(fetched_.begin(), fetched_.begin() + read);
  if (filter_ == JobFilter{}) return ids;

  const auto cards = cards_.of(tenant_, ids);
  std::vector<std::string> admitted;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (cards[index] && filter_.admits(ids[index], *cards[index])) admitted.push_back(ids[index]);
  }
  return admitted;
}

}  // namespace backlot
