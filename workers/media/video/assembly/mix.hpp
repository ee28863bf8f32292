#pragma once

#include "workers/media/rate_converter.hpp"
#include "workers/media/video/assembly/limiter.hpp"
#include "workers/media/video/assembly/soundtrack.hpp"

namespace backlot {

/// A film's finished sound at one rate, as a stream of interleaved samples: its own, resampled, under any soundtrack,
/// and limited. In all it gives exactly the samples that cover the film's frames.
class Mix {
public:
  /// A `soundtrack` must outlive it, and be at that rate.
  Mix(MediaFormat own_format, int sample_rate, std::int64_t frames, double own_gain, const Soundtrack* soundtrack);

  /// Holds back a few milliseconds, except at the end.
  std::vector<float> add(std::span<const float> own, bool is_end);

  /// Before it was limited.
  float peak() const { return limiter_.peak(); }

private:
  int channels_;
  std::int64_t length_;
  std::int64_t position_ = 0;
  float own_gain_;
  const Soundtrack* soundtrack_;
  RateConverter converter_;
  Limiter limiter_;
};

}  // namespace backlot
