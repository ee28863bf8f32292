#include "storage/jobs/job_counts.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(JobCounts, states, exact)

JobCounts count_jobs(ScriptRunner& scripts) { return scripts.run("count_jobs", Json::object()); }

}  // namespace backlot
