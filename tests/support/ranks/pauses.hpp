#pragma once

#include "tests/support/ranks/recorder.hpp"

namespace backlot::test {

/// What one rank sees of a clip of four steps that is left alone, watched, and paused at each step and continued.
struct Pauses {
  Recorder whole;
  Recorder watched;
  std::vector<Recorder> paused;
  std::vector<Recorder> continued;

  /// Only rank 0 is told that it is watched. The last rank is also asked to stop where it pauses after step 3.
  static Pauses run(GenerationBackend& backend, const Placement& placement, const ClipSpec& spec);

  void check(int rank, Size preview_size, int preview_frames) const;
};

}  // namespace backlot::test
