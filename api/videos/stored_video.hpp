#pragma once

#include "storage/objects/local_copy.hpp"

namespace backlot {

/// Throws "video_not_ready" or "video_failed" unless the job has a video.
void require_video(const Job& job);

/// Whether it has a step to come on the group that it has now.
inline bool is_denoising(const JobStatus& job) {
  return job.state == JobState::running && job.progress.stage < Stage::decoding;
}

std::shared_ptr<ObjectReader> open_video(ObjectStore& objects, const StoredObject& video, std::int64_t offset = 0);

inline LocalCopy copy_video(ObjectStore& objects, const StoredObject& video) {
  return LocalCopy{*open_video(objects, video), video.bytes};
}

}  // namespace backlot
