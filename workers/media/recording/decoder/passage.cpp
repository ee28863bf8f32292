#include <optional>
#include <utility>
#include <vector>

#include "workers/media/rate_converter.hpp"
#include "workers/media/recording/decoder/samples.hpp"
#include "workers/media/recording/decoder/tracks.hpp"
#include "workers/media/video/output.hpp"

namespace backlot::recording {
namespace {

/// Brings a sound to the passage's rate and channels, and writes the part of it that the passage is.
class PassageWriter {
public:
  PassageWriter(const Passage& passage, int rate)
      : passage_{passage},
        converter_{rate, passage.sample_rate, passage.channels},
        to_skip_{std::llround(std::clamp(passage.start_seconds, 0.0, 1e9) * rate)} {}

  /// Takes the first `count` samples of a frame of planar floats.
  void add(const AVFrame& frame, std::int64_t count) {
    // A file of floats can hold anything, and a sum of such would overflow.
    constexpr float loudest = 16;
    const std::int64_t skipped = std::min(to_skip_, count);
    to_skip_ -= skipped;
    std::vector<float> samples;
    for (std::int64_t i = skipped; i < count; ++i) {
      for (int channel = 0; channel < passage_.channels; ++channel) {
        const auto* const plane = reinterpret_cast<const float*>(frame.data[channel % frame.ch_layout.nb_channels]);
        samples.push_back(std::clamp(plane[i], -loudest, loudest));
      }
    }
    write(converter_.convert(samples));
  }

  void finish() { write(converter_.finish()); }

  /// An encoder's padding is not more sound.
  bool goes_on() const { return made_ > passage_.samples + passage_.sample_rate / 20; }

private:
  void write(const std::vector<float>& samples) {
    static const Descriptor output{output_fd};
    const std::int64_t count = std::ssize(samples) / passage_.channels;
    const std::int64_t wanted = std::clamp<std::int64_t>(passage_.samples - made_, 0, count);
    made_ += count;
    if (!output.write_all(samples.data(), sizeof(float) * wanted * passage_.channels)) {
      throw_output_error("keeping a decoded sound in a temporary file (TMPDIR chooses the folder)");
    }
  }

  Passage passage_;
  RateConverter converter_;
  std::int64_t to_skip_;
  std::int64_t made_ = 0;
};

/// FFmpeg 5 leaves the padding in the last packet of an MP4's AAC.
std::int64_t unpadded_length(const AVStream& stream, const AVFrame& frame, std::int64_t passed) {
  if (stream.codecpar->codec_id != AV_CODEC_ID_AAC || stream.nb_frames <= 0 || stream.duration <= 0)
    return frame.nb_samples;
  const std::int64_t stated = av_rescale_q(stream.duration, stream.time_base, {1, frame.sample_rate});
  return stated > passed ? std::min<std::int64_t>(stated - passed, frame.nb_samples) : frame.nb_samples;
}

}  // namespace

Recording read_passage(const Task& task, const Passage& passage) {
  Container file{task};
  AVStream* const stream = file.stream(AVMEDIA_TYPE_AUDIO);
  if (!stream) refuse("the file has no sound; send one that has");
  Mixer mix{passage.channels};
  std::optional<PassageWriter> writer;
  int rate = 0;
  std::int64_t passed = 0;
  const bool goes_on = file.decode(*stream, [&](const AVFrame& frame) {
    check_rate(frame.sample_rate, std::exchange(rate, frame.sample_rate));
    const auto mixed = mix(frame);
    const std::int64_t count = std::min<std::int64_t>(mixed->nb_samples, unpadded_length(*stream, frame, passed));
    passed += count;
    for (int channel = 0; channel < mixed->ch_layout.nb_channels; ++channel) {
      check_finite({reinterpret_cast<const float*>(mixed->data[channel]), static_cast<std::size_t>(count)});
    }
    if (!task.writes) return true;
    if (!writer) writer.emplace(passage, rate);
    writer->add(*mixed, count);
    return !writer->goes_on();
  });
  if (writer) writer->finish();
  return {.kind = MediaKind::audio, .seconds = static_cast<double>(passed) / rate, .goes_on = goes_on};
}

}  // namespace backlot::recording
