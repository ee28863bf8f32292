#pragma once

#include <filesystem>
#include <string>

#include "scheduler/job/format.hpp"

namespace backlot {

/// The middle one of the `frames` of one of our own MP4 files, as WebP, at most 480 pixels on its longer side.
/// Throws "unreadable_clip" if that frame cannot be decoded.
std::string make_poster(const std::filesystem::path& clip, int frames, MediaFormat format);

}  // namespace backlot
