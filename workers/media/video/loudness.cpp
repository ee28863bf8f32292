#include "workers/media/video/loudness.hpp"

#include <algorithm>
#include <cmath>

namespace backlot {

void LoudnessMeter::Sums::add(double sample) {
  sample = std::clamp(sample, -1.0, 1.0);
  *this = {count + 1, values + sample, squares + sample * sample};
}

double LoudnessMeter::Sums::variance() const { return count == 0 ? 0 : squares / count - std::pow(values / count, 2); }

void LoudnessMeter::add_interleaved(std::span<const float> samples) {
  for (std::size_t i = 0; i < samples.size(); ++i) channels_[i % 2].add(samples[i]);
}

void LoudnessMeter::add_planar(std::span<const float> samples) {
  for (std::size_t i = 0; i < samples.size(); ++i) channels_[2 * i < samples.size() ? 0 : 1].add(samples[i]);
}

std::optional<double> LoudnessMeter::level() const {
  const double power = (channels_[0].variance() + channels_[1].variance()) / 2;
  return power > 0 ? std::optional{10 * std::log10(power)} : std::nullopt;
}

}  // namespace backlot
