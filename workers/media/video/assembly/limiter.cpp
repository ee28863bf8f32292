#include "workers/media/video/assembly/limiter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace backlot {

// The hold outlasts half a wave of 20 Hz, so that the gain does not follow a low note's shape.
Limiter::Limiter(int sample_rate, int channels)
    : channels_{channels},
      attack_{sample_rate / 200},
      hold_{sample_rate / 30},
      release_{std::exp(-1 / (0.1 * sample_rate))},
      recent_(attack_) {}

/// For the sample that came attack_ - 1 before. Every depth in the mean is at least what that sample needs.
double Limiter::next_gain(float level) {
  constexpr double ceiling = 0.94;  // Lossy codecs overshoot.
  if (level > 1) {
    const double depth = 1 - ceiling / level;
    while (!held_.empty() && held_.back().depth <= depth) held_.pop_back();
    held_.push_back({position_, depth});
  }
  if (!held_.empty() && held_.front().at + hold_ <= position_) held_.pop_front();
  depth_ = std::max(held_.empty() ? 0 : held_.front().depth, depth_ < 1e-9 ? 0 : depth_ * release_);
  recent_sum_ += depth_ - std::exchange(recent_[position_++ % attack_], depth_);
  return 1 - recent_sum_ / static_cast<double>(attack_);
}

std::vector<float> Limiter::limit(std::span<const float> samples) {
  std::vector<float> limited;
  limited.reserve(samples.size());
  for (; !samples.empty(); samples = samples.subspan(channels_)) {
    float level = 0;
    for (const float sample : samples.first(channels_)) {
      level = std::max(level, std::abs(sample));
      delayed_.push_back(sample);
    }
    peak_ = std::max(peak_, level);
    const double gain = next_gain(level);
    if (position_ < attack_) continue;
    for (int channel = 0; channel < channels_; ++channel, delayed_.pop_front()) {
      limited.push_back(static_cast<float>(delayed_.front() * gain));
    }
  }
  return limited;
}

std::vector<float> Limiter::finish() { return limit(std::vector<float>((attack_ - 1) * channels_)); }

}  // namespace backlot
