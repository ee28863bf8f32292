#include "scheduler/job/request.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(Priority, "low", "normal", "high")
BACKLOT_JSON(Warning, code, message, param)
BACKLOT_JSON(Segment, session, first_frame, continued, keyframe)
BACKLOT_JSON(Extension, video, frames)
BACKLOT_JSON(JobRequest, tenant, profile, model, priority, spec, warnings, metadata, webhook_url, segment, extends,
             whole_seconds)

}  // namespace backlot
