#include "storage/jobs/host_records.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(HostDrain, at, by)
BACKLOT_JSON(HostRecords, drains, jobs)

HostRecords read_host_records(ScriptRunner& scripts) { return scripts.run("hosts", Json::object()); }

}  // namespace backlot
