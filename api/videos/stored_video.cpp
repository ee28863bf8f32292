#include "api/videos/stored_video.hpp"

#include <fmt/core.h>

#include "api/public_error.hpp"

namespace backlot {

void require_video(const Job& job) {
  if (job.status.progress.stage == Stage::paused) {
    throw Failure{Blame::request, errc::video_not_ready,
                  fmt::format("{0} is paused. POST /v1/videos/{0}/continue finishes it.", job.status.id)};
  }
  if (!job.status.ended()) {
    throw Failure{Blame::request, errc::video_not_ready,
                  fmt::format("{} is not ready. Poll it until its status is completed.", job.status.id)};
  }
  if (!job.status.video) {
    throw Failure{Blame::request, errc::video_failed,
                  fmt::format("{} has no video: {}", job.status.id, public_error(*job.status.error).message)};
  }
}

std::shared_ptr<ObjectReader> open_video(ObjectStore& objects, const StoredObject& video, std::int64_t offset) {
  try {
    return objects.open(video.key, offset);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    throw Failure{Blame::dependency, errc::object_missing,
                  "The video is not in this server's object store. Every serve and worker must have the same --store."};
  }
}

}  // namespace backlot
