#pragma once

#include "api/context.hpp"
#include "api/request/submission.hpp"

/// The finished video that an extension goes on from. These block, and throw Failures.
namespace backlot {

/// Throws unless the caller has such a video.
Job finished_video(const Call& call, const std::string& id);

SourceVideo source_video(const Call& call, const VideoReference& video);

/// A finished video as an extension inherits from it under this key.
SourceVideo as_source(const Job& video, const ApiKey& key);

}  // namespace backlot
