#include "workers/media/video/versions.hpp"

#include "workers/media/ffmpeg.hpp"

namespace backlot {

std::string ffmpeg_version() { return av_version_info(); }

std::string x264_signature(std::string_view mp4) {
  const std::size_t start = mp4.find("x264 - core ");
  if (start == std::string_view::npos) return {};
  return std::string{mp4.substr(start, mp4.find('\0', start) - start)};
}

}  // namespace backlot
