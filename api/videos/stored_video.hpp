#pragma once

#include "storage/objects/object_store.hpp"

namespace backlot {

/// Throws "video_not_ready" or "video_failed" unless the job has a video.
void require_video(const Job& job);

std::shared_ptr<ObjectReader> open_video(ObjectStore& objects, const Job& job, std::int64_t offset = 0);

}  // namespace backlot
