#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace backlot {

/// Turns a stream of interleaved sound down, smoothly and in good time, wherever it would pass full scale. Sound that
/// stays within it comes out unchanged.
class Limiter {
public:
  Limiter(int sample_rate, int channels);

  /// Holds back the last 5 ms.
  std::vector<float> limit(std::span<const float> samples);
  std::vector<float> finish();

  /// The highest sample that it was given.
  float peak() const { return peak_; }

private:
  /// A cut is the share of the level that has to go.
  struct Cut {
    std::int64_t at;
    double depth;
  };

  double next_gain(float level);

  int channels_;
  std::int64_t attack_;
  std::int64_t hold_;
  double release_;
  std::int64_t position_ = 0;
  float peak_ = 0;
  std::deque<Cut> held_;  ///< Those of the hold time that no later one is as deep as, so the first is the deepest.
  double depth_ = 0;
  std::vector<double> recent_;  ///< A ring of the attack time's depths.
  double recent_sum_ = 0;
  std::deque<float> delayed_;
};

}  // namespace backlot
