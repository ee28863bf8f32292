#include "api/videos/source_video.hpp"

#include <algorithm>

#include "api/access/scopes.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_video.hpp"

namespace backlot {

Job finished_video(const Call& call, const std::string& id) {
  Job job = job_or_refuse(seen_by(call.key, call.api.store.find(call.tenant, id)), id);
  require_video(job);
  return job;
}

/// An upload is only recognised, never decoded.
SourceVideo source_video(const Call& call, const VideoReference& video) {
  if (video.file.empty()) return as_source(finished_video(call, video.id), call.key);
  if (const auto job = seen_by(call.key, call.api.store.find_by_video(call.tenant, video.file.sha256())).job) {
    return as_source(*job, call.key);
  }
  throw Failure{Blame::request, errc::unsupported_parameter,
                "Only a video that was made here, is unchanged and is still stored can be extended. For any other, "
                "send its last frame to POST /v1/videos as first_frame.",
                "video"};
}

SourceVideo as_source(const Job& video, const ApiKey& key) {
  SourceVideo source{video.status.id, video.request, video.status.video.value()};
  if (const auto& plan = video.request.plan) source.request.spec.loras = plan->shots.back().spec.loras;
  // A live session's video, which no attempt made, had its priority for being live.
  if (video.status.attempts == 0) source.request.priority = Priority::normal;
  source.request.priority = std::min(source.request.priority, key.max_priority);
  return source;
}

}  // namespace backlot
