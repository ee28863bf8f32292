#pragma once

#include <array>
#include <optional>
#include <span>

namespace backlot {

/// In dB of full scale. Sound that is no louder counts as silence.
inline constexpr double quietest_sound = -60;

/// Measures the RMS level of stereo sound, less any constant offset that each channel has.
class LoudnessMeter {
public:
  void add_interleaved(std::span<const float> samples);
  /// All of the left channel and then all of the right.
  void add_planar(std::span<const float> samples);

  /// In dB of full scale. Nothing for perfect silence.
  std::optional<double> level() const;

private:
  struct Sums {
    double count = 0, values = 0, squares = 0;

    void add(double sample);
    double variance() const;
  };

  std::array<Sums, 2> channels_;
};

}  // namespace backlot
