// Operations' search. Its script only rules out what it can without decoding a request or opening a pack.

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/job_text.hpp"
#include "storage/jobs/operations.hpp"

namespace backlot {
namespace {

/// `text` is folded.
bool mentions(const Job& job, std::string_view text) {
  const JobStatus& status = job.status;
  const std::string error = status.error ? fmt::format("{} {}", status.error->code.name(), status.error->message) : "";
  const std::string names = fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", status.id, status.tenant, status.profile,
                                        status.group, status.session, job.request.batch, status.request_id, error);
  return folded(names).find(text) != std::string::npos || searched_text(job.request).find(text) != std::string::npos;
}

}  // namespace

FoundJobs Operations::search(JobSearch search, std::chrono::milliseconds patience) {
  constexpr int most_at_once = 500;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  FoundJobs found{.next = std::move(search.after)};
  search.text = folded(search.text);
  int passed_over = 0;
  do {
    const auto wanted = search.limit - std::ssize(found.jobs) + std::min(passed_over, most_at_once);
    Json slice = scripts_.run(
        "search", {{"fields", search.fields}, {"text", search.text}, {"after", found.next}, {"limit", wanted}});
    for (Json& candidate : slice["candidates"]) {
      if (std::ssize(found.jobs) == search.limit) return found;
      found.next = candidate["next"];
      if (auto job = candidate["job"].get<Job>(); search.text.empty() || mentions(job, search.text)) {
        found.jobs.push_back(std::move(job));
      } else {
        ++passed_over;
      }
    }
    found.next = slice["next"];
  } while (!found.next.empty() && std::ssize(found.jobs) < search.limit && std::chrono::steady_clock::now() < deadline);
  return found;
}

}  // namespace backlot
