#include "storage/jobs/job_news.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(FollowedJob, id, watch)
BACKLOT_JSON(JobNews, status, arrival_position, deleted)

std::vector<JobNews> read_news(ScriptRunner& scripts, const std::vector<FollowedJob>& jobs) {
  return scripts.run("follow", {{"jobs", jobs}});
}

}  // namespace backlot
