#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workers/media/video/probe.hpp"

namespace backlot::client {

struct Check {
  std::string name;  ///< Stable: scripts branch on it.
  bool passed = false;
  std::string expected;
  std::string found;
};

/// What was asked for.
struct Expectation {
  Size size;
  int frames = 0;
  MediaFormat format;
};

/// Judges a clip. With no expectation, its rates may be those of any model family.
/// A track that is missing fails the check of its codec, and its other checks are left out.
std::vector<Check> check_clip(const ClipMeasures& clip, const std::optional<Expectation>& expected);

/// Judges whether the frames show anything, as a trained model's do. The clip must have a video track.
std::vector<Check> check_picture(const ClipMeasures& clip);

}  // namespace backlot::client
