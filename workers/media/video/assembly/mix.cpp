#include "workers/media/video/assembly/mix.hpp"

#include <algorithm>

namespace backlot {

Mix::Mix(MediaFormat own_format, int sample_rate, std::int64_t frames, double own_gain, const Soundtrack* soundtrack)
    : channels_{own_format.channels},
      length_{MediaFormat{own_format.fps, sample_rate, channels_}.samples_to_cover(frames)},
      own_gain_{static_cast<float>(own_gain)},
      soundtrack_{soundtrack},
      converter_{own_format.sample_rate, sample_rate, channels_},
      limiter_{sample_rate, channels_} {}

std::vector<float> Mix::add(std::span<const float> own, bool is_end) {
  const std::size_t room = (length_ - position_) * channels_;
  std::vector<float> samples = converter_.convert(own);
  if (is_end) std::ranges::copy(converter_.finish(), std::back_inserter(samples));
  // The two rates round the film's length differently, by a sample or so.
  if (is_end || samples.size() > room) samples.resize(room);

  for (float& sample : samples) sample *= own_gain_;
  if (soundtrack_) soundtrack_->lay_over(samples, position_);
  position_ += std::ssize(samples) / channels_;

  samples = limiter_.limit(samples);
  if (is_end) std::ranges::copy(limiter_.finish(), std::back_inserter(samples));
  return samples;
}

}  // namespace backlot
