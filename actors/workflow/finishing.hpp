#pragma once

#include "storage/jobs/finishing_store.hpp"
#include "storage/objects/object_store.hpp"
#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

/// Makes the files of a job that has been claimed, and stores them under its lease: a sequence's MP4, and any formats.
/// It blocks, and throws Failures. `on_progress` may throw too, to give up.
Finished make_files(JobStore& store, ObjectStore& objects, const EncoderSettings& settings, const Job& job,
                    const std::function<void(int frames)>& on_progress);

/// Removes files that were never published. Only their writer can be sure of that.
void withdraw_files(ObjectStore& objects, const Finished& finished);

}  // namespace backlot
