#include "workers/media/video/assembly/soundtrack.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "workers/media/recording/recording.hpp"
#include "workers/media/video/assembly/ramp.hpp"

namespace backlot {
namespace {

/// The shortest fade at a layer's edge: 5 ms.
constexpr std::int64_t edge_samples = editing_sample_rate / 200;
constexpr std::int64_t sample_bytes = sizeof(float);

std::int64_t editing_samples(double seconds) {
  return std::llround(std::clamp(seconds, 0.0, 1e9) * editing_sample_rate);
}

/// What was never written is silence.
std::vector<float> read_floats(const Descriptor& file, std::int64_t first, std::int64_t count) {
  std::vector<float> samples(count);
  auto* const bytes = reinterpret_cast<char*>(samples.data());
  for (std::int64_t done = 0; done < count * sample_bytes;) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(::pread(file.get(), bytes + done, count * sample_bytes - done, first * sample_bytes + done));
    if (got < 0) throw_output_error("reading the soundtrack's temporary file");
    if (got == 0) break;
    done += got;
  }
  return samples;
}

void write_floats(const Descriptor& file, std::int64_t first, std::span<const float> samples) {
  if (::lseek(file.get(), first * sample_bytes, SEEK_SET) < 0 ||
      !file.write_all(samples.data(), samples.size_bytes())) {
    throw_output_error("keeping the soundtrack in a temporary file (TMPDIR chooses the folder)");
  }
}

}  // namespace

Soundtrack::Soundtrack(const std::vector<SoundLayer>& layers, int channels, std::int64_t length,
                       const std::function<void()>& on_wait)
    : channels_{channels}, length_{length}, sum_{unnamed_file()} {
  for (std::size_t index = 0; index < layers.size(); ++index) add(layers[index], index, on_wait);
  merge_replaced();
}

void Soundtrack::add(const SoundLayer& layer, std::size_t index, const std::function<void()>& on_wait) {
  const std::string param = fmt::format("soundtrack[{}]", index);
  const double film_seconds = static_cast<double>(length_) / editing_sample_rate;
  const std::int64_t start = editing_samples(layer.at_seconds);
  const std::int64_t room = length_ - start;
  if (room <= 0) {
    warnings_.push_back(
        {"sound_unused",
         fmt::format("{} begins at {:g} s, and the film ends at {:g} s", param, layer.at_seconds, film_seconds),
         param});
    return;
  }
  const std::int64_t wanted = layer.seconds ? editing_samples(*layer.seconds) : INT64_MAX;
  const Content file = layer.open();
  Descriptor scratch = unnamed_file();
  bool goes_on = false;
  try {
    goes_on = decode_passage(file, {editing_sample_rate, channels_, layer.from_seconds, std::min(wanted, room)},
                             scratch, on_wait);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::invalid_media) throw;
    throw Failure{failure.error().blame, errc::invalid_media, fmt::format("{}: {}", param, failure.what()), param};
  }
  const Content decoded{std::move(scratch)};
  const Stretch stretch{start, start + decoded.size() / sample_bytes / channels_};
  if (decoded.empty()) {
    warnings_.push_back({"sound_unused",
                         fmt::format("{} has no sound to play from {:g} s into its file", param, layer.from_seconds),
                         param});
    return;
  }
  if (goes_on && wanted > room + edge_samples) {
    warnings_.push_back(
        {"sound_cut", fmt::format("{} was cut where the film ends, at {:g} s", param, film_seconds), param});
  }
  if (layer.replaces) replaced_.push_back(stretch);
  add_to_sum(layer, decoded, stretch, on_wait);
}

void Soundtrack::add_to_sum(const SoundLayer& layer, const Content& decoded, Stretch stretch,
                            const std::function<void()>& on_wait) {
  constexpr std::int64_t block = 1 << 15;
  const std::int64_t length = stretch.end - stretch.start;
  const std::int64_t fade_in = std::max(edge_samples, editing_samples(layer.fade_in_seconds));
  const std::int64_t fade_out = std::max(edge_samples, editing_samples(layer.fade_out_seconds));
  for (std::int64_t first = 0; first < length; first += block) {
    on_wait();
    const std::int64_t count = std::min(block, length - first);
    std::vector<float> samples(count * channels_);
    decoded.read(first * channels_ * sample_bytes, std::ssize(samples) * sample_bytes)
        .copy(reinterpret_cast<char*>(samples.data()), samples.size() * sample_bytes);
    std::vector<float> sum = read_floats(sum_, (stretch.start + first) * channels_, std::ssize(samples));
    for (std::int64_t i = 0; i < count; ++i) {
      const float gain =
          static_cast<float>(layer.gain) * ramp(first + i, fade_in) * ramp(length - 1 - first - i, fade_out);
      for (int channel = 0; channel < channels_; ++channel)
        sum[i * channels_ + channel] += gain * samples[i * channels_ + channel];
    }
    write_floats(sum_, (stretch.start + first) * channels_, sum);
  }
}

/// The film's own sound must not show for an instant between two layers, or at either end of the film.
void Soundtrack::merge_replaced() {
  std::ranges::sort(replaced_, {}, &Stretch::start);
  std::vector<Stretch> merged;
  for (Stretch stretch : replaced_) {
    if (stretch.start < edge_samples) stretch.start = -edge_samples;
    if (stretch.end > length_ - edge_samples) stretch.end = length_ + edge_samples;
    if (merged.empty() || stretch.start > merged.back().end + edge_samples) merged.push_back(stretch);
    merged.back().end = std::max(merged.back().end, stretch.end);
  }
  replaced_ = std::move(merged);
}

void Soundtrack::lay_over(std::span<float> own, std::int64_t start) const {
  const std::int64_t end = start + std::ssize(own) / channels_;
  for (const Stretch& stretch : replaced_) {
    for (std::int64_t at = std::max(start, stretch.start); at < std::min(end, stretch.end); ++at) {
      const float gain = 1 - ramp(at - stretch.start, edge_samples) * ramp(stretch.end - 1 - at, edge_samples);
      for (float& sample : own.subspan((at - start) * channels_, channels_)) sample *= gain;
    }
  }
  std::ranges::transform(own, read_floats(sum_, start * channels_, std::ssize(own)), own.begin(), std::plus{});
}

}  // namespace backlot
