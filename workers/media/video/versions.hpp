#pragma once

#include <string>
#include <string_view>

namespace backlot {

/// Of the libraries that this process has loaded.
std::string ffmpeg_version();

/// The signature that x264 leaves in what it encodes, with its version and settings. Empty if `mp4` has none.
std::string x264_signature(std::string_view mp4);

}  // namespace backlot
