#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

/// A finished video, as the beginning of a longer one. The clip that continues it starts by repeating its last frame.
class Opening {
public:
  /// Gives the encoder all of its pictures. Throws the request's "unreadable_clip" unless there are `frames` of them.
  Opening(const std::filesystem::path& video, int frames, Mp4Encoder& encoder);

  /// Its sound and then the clip's, laid out as Mp4Encoder takes it. They cross-fade during the frame that they share.
  std::vector<float> followed_by(std::span<const float> clip) const;

private:
  int frames_;
  std::vector<float> interleaved_;
};

}  // namespace backlot
