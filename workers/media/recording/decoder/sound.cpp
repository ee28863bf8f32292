#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "workers/media/recording/decoder/samples.hpp"
#include "workers/media/recording/decoder/tracks.hpp"

namespace backlot::recording {
namespace {

/// torchaudio's default filter, with which the models' references resample: a sinc under a Hann window.
class Resampler {
public:
  Resampler(int from, int to) : from_{from / std::gcd(from, to)}, to_{to / std::gcd(from, to)} {}

  /// Its length passes through float32 there.
  int length_for(std::size_t samples) const {
    return static_cast<int>(std::ceil(static_cast<float>(static_cast<double>(to_ * samples) / from_)));
  }

  std::vector<float> operator()(const std::vector<float>& in) const {
    if (from_ == to_) return in;
    std::vector<float> out(length_for(in.size()));
    for (std::int64_t phase = 0; phase < std::min<std::int64_t>(to_, std::ssize(out)); ++phase) {
      const auto [first, weights] = taps_for(phase);
      for (std::int64_t at = phase, start = first; at < std::ssize(out); at += to_, start += from_) {
        double sum = 0;
        const std::int64_t end = std::min(std::ssize(weights), std::ssize(in) - start);
        for (std::int64_t tap = std::max<std::int64_t>(0, -start); tap < end; ++tap)
          sum += weights[tap] * in[start + tap];
        out[at] = static_cast<float>(sum);
      }
    }
    return out;
  }

private:
  struct Taps {
    std::int64_t first = 0;
    std::vector<float> weights;
  };

  Taps taps_for(std::int64_t phase) const {
    constexpr double lobes = 6;
    const auto from = static_cast<double>(from_);
    const double cutoff = 0.99 * static_cast<double>(std::min(from_, to_));
    const double centre = static_cast<float>(phase) / static_cast<float>(to_);
    Taps taps{static_cast<std::int64_t>(std::floor(from * (centre - lobes / cutoff))) + 1};
    for (std::int64_t index = taps.first;; ++index) {
      const double angle = std::numbers::pi * cutoff * (static_cast<double>(index) / from - centre);
      if (angle >= lobes * std::numbers::pi) return taps;
      const double window = std::pow(std::cos(angle / lobes / 2), 2);
      taps.weights.push_back(static_cast<float>((angle == 0 ? 1 : std::sin(angle) / angle) * window * cutoff / from));
    }
  }

  std::int64_t from_;
  std::int64_t to_;
};

/// A mix of many channels, or a file of floats, can go beyond full scale.
void bring_within_scale(std::vector<std::vector<float>>& channels, bool was_mixed) {
  float peak = 1;
  for (const std::vector<float>& channel : channels) {
    check_finite(channel);
    for (const float sample : channel) peak = std::max(peak, std::abs(sample));
  }
  constexpr float lossy_overshoot = 2;
  if (!was_mixed && peak <= lossy_overshoot) return;
  for (std::vector<float>& channel : channels) {
    for (float& sample : channel) sample /= peak;
  }
}

}  // namespace

void read_sound(Container& file, AVStream& stream, const Task& task, Recording& found) {
  const Excerpt& excerpt = task.excerpt;
  const MediaFormat& format = excerpt.format;
  std::vector<std::vector<float>> channels(format.channels);
  Mixer mix{format.channels};
  int rate = 0;
  bool was_mixed = false;
  std::int64_t passed = 0;
  // It stops a frame's time after the excerpt, since an encoder's padding is not more sound.
  found.goes_on |= file.decode(stream, [&](const AVFrame& frame) {
    check_rate(frame.sample_rate, std::exchange(rate, frame.sample_rate));
    const auto first = static_cast<std::int64_t>(excerpt.start_seconds * rate);
    const auto end = first + static_cast<std::int64_t>(format.seconds_of(excerpt.frames) * rate);
    const std::int64_t from = std::clamp<std::int64_t>(first - passed, 0, frame.nb_samples);
    const std::int64_t to = std::clamp<std::int64_t>(end - passed, 0, frame.nb_samples);
    passed += frame.nb_samples;
    if (from < to) {
      const auto mixed = mix(frame);
      was_mixed |= mixed->ch_layout.nb_channels < frame.ch_layout.nb_channels;
      for (int index = 0; std::vector<float> & channel : channels) {
        const auto* const samples = reinterpret_cast<const float*>(mixed->data[index++ % mixed->ch_layout.nb_channels]);
        channel.insert(channel.end(), samples + from, samples + to);
      }
    }
    return passed <= end + rate / format.fps;
  });
  bring_within_scale(channels, was_mixed);

  const Resampler resample{rate, format.sample_rate};
  found.shape.samples = resample.length_for(channels.front().size());
  if (!task.writes) return;
  for (const std::vector<float>& channel : channels) {
    const std::vector<float> samples = resample(channel);
    write_output(samples.data(), sizeof(float) * samples.size());
  }
}

}  // namespace backlot::recording
