#pragma once

#include <vector>

namespace backlot::h3 {

/// The noise levels that a render passes through, from 1 down to 0. Step i takes picture and sound each from its own
/// level i to i + 1, at the timestep 1 − σ.
struct Schedule {
  std::vector<float> video;
  std::vector<float> audio;

  /// The ladder's levels, or without one an even grid, bent towards noise by the shifts. Throws the request's Failure
  /// for values that give no schedule, and for steps other than the ladder's.
  static Schedule shifted(int steps, double video_shift, double audio_shift, const std::vector<double>& ladder = {});

  int steps() const { return static_cast<int>(video.size()) - 1; }
  bool operator==(const Schedule&) const = default;
};

}  // namespace backlot::h3
