#include "workers/media/video/fragment_encoder.hpp"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/mp4_muxer.hpp"

namespace backlot {
namespace {

constexpr int frames_per_fragment = 12;

/// A packet depends on the sound on either side of it.
constexpr std::int64_t margin = 2 * packet_samples;

std::int64_t sample_at(std::int64_t frame) {
  return (frame * audio_sample_rate + frames_per_second / 2) / frames_per_second;
}

/// With these the header depends on the size alone, and no frame is held back.
PictureEncoder live_encoder(Size size, int crf) {
  const std::string interval = std::to_string(frames_per_fragment);
  return {size,
          {.codec = "libx264", .crf = crf, .preset = "superfast"},
          {{"profile", "baseline"},
           {"tune", "zerolatency"},
           {"x264-params", "stitchable=1:scenecut=0:keyint=" + interval}}};
}

/// `count` samples of each channel from `start`. Beyond either end the sound is mirrored, which leaves no silence.
std::vector<float> excerpt(std::span<const float> samples, std::int64_t start, std::int64_t count) {
  const std::int64_t length = std::ssize(samples) / audio_channels;
  if (length == 0) refuse_encoding("the clip has no sound");
  std::vector<float> cut;
  cut.reserve(audio_channels * count);
  for (int channel = 0; channel < audio_channels; ++channel) {
    for (std::int64_t at = start; at < start + count; ++at) {
      const std::int64_t folded = std::abs(at) % (2 * length);
      cut.push_back(samples[channel * length + std::min(folded, 2 * length - 1 - folded)]);
    }
  }
  return cut;
}

}  // namespace

std::int64_t first_sample(std::int64_t frame) {
  return (sample_at(frame) + packet_samples / 2) / packet_samples * packet_samples;
}

class FragmentEncoder::Pipeline {
public:
  Pipeline(SegmentShape shape, int crf, const Tags& tags, Listener listener)
      : shape_{shape},
        listener_{std::move(listener)},
        video_{live_encoder(shape.size, crf)},
        muxer_{memory_output(bytes_), video_.codec(), audio_.codec(), tags, Mp4Muxer::Layout::fragments},
        bytes_to_skip_{static_cast<std::size_t>(shape.skipped) * shape.size.width * shape.size.height * 3 / 2} {}

  void add_audio(std::span<const float> samples) {
    const std::int64_t early = sample_at(shape_.first_frame) - first_sample(shape_.first_frame);
    const std::int64_t packets = (samples_to_cover(length_in_frames()) + packet_samples - 1) / packet_samples;
    const std::int64_t length = packets * packet_samples;
    const PacketSink keep = [&](AVPacket& packet) {
      packet.dts = packet.pts -= margin;
      if (packet.pts >= 0 && packet.pts < length) sound_.push_back(ffmpeg::own(av_packet_clone(&packet)));
    };
    audio_.encode(excerpt(samples, sample_at(shape_.skipped) - early - margin, length + 2 * margin), keep);
    audio_.finish(keep);
  }

  void add_frames(std::span<const std::uint8_t> pixels) {
    const std::size_t skipped = std::min(bytes_to_skip_, pixels.size());
    bytes_to_skip_ -= skipped;
    if (announced_ == 0) announce();
    video_.encode(pixels.subspan(skipped), [this](AVPacket& packet) {
      if (complete()) refuse_encoding("the model made too many frames");
      muxer_.write(video_.codec(), packet);
      if (++frames_ % frames_per_fragment == 0 || complete()) end_fragment();
    });
  }

  bool complete() const { return frames_ == length_in_frames(); }
  std::string_view file() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

private:
  int length_in_frames() const { return shape_.frames - shape_.skipped; }
  std::int64_t samples_in(int frames) const {
    return first_sample(shape_.first_frame + frames) - first_sample(shape_.first_frame);
  }

  void end_fragment() {
    if (sound_.empty()) refuse_encoding("frames were given before the sound");
    for (; !sound_.empty() && (complete() || sound_.front()->pts < samples_in(frames_)); sound_.pop_front()) {
      muxer_.write(audio_.codec(), *sound_.front());
    }
    muxer_.end_fragment();
    announce();
  }

  void announce() { listener_(file().substr(std::exchange(announced_, bytes_.size()))); }

  SegmentShape shape_;
  Listener listener_;
  std::vector<std::uint8_t> bytes_;
  PictureEncoder video_;
  SoundEncoder audio_;
  Mp4Muxer muxer_;
  std::deque<ffmpeg::Owned<AVPacket>> sound_;  ///< Until the fragment that it belongs to.
  std::size_t bytes_to_skip_;
  std::size_t announced_ = 0;
  int frames_ = 0;
};

FragmentEncoder::FragmentEncoder(SegmentShape shape, int crf, const Tags& tags, Listener listener) {
  ffmpeg::capture_log();
  pipeline_ = std::make_unique<Pipeline>(shape, crf, tags, std::move(listener));
}

FragmentEncoder::~FragmentEncoder() = default;

void FragmentEncoder::add_audio(std::span<const float> samples) { pipeline_->add_audio(samples); }

void FragmentEncoder::add_frames(std::span<const std::uint8_t> pixels) { pipeline_->add_frames(pixels); }

bool FragmentEncoder::complete() const { return pipeline_->complete(); }

std::string_view FragmentEncoder::file() const { return pipeline_->file(); }

}  // namespace backlot
