#include "workers/media/video/fragment_encoder.hpp"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/muxer.hpp"

namespace backlot {
namespace {

constexpr int frames_per_fragment = 12;

/// A packet depends on the sound on either side of it.
constexpr std::int64_t margin = 2 * packet_samples;

constexpr std::size_t box_header_bytes = 8;

std::int64_t sample_at(std::int64_t frame, MediaFormat format) {
  return (frame * format.sample_rate + format.fps / 2) / format.fps;
}

/// `count` samples of each channel from `start`. Beyond either end the sound is mirrored, which leaves no silence.
std::vector<float> excerpt(std::span<const float> samples, int channels, std::int64_t start, std::int64_t count) {
  const std::int64_t length = std::ssize(samples) / channels;
  if (length == 0) refuse_encoding("the clip has no sound");
  std::vector<float> cut;
  cut.reserve(channels * count);
  for (int channel = 0; channel < channels; ++channel) {
    for (std::int64_t at = start; at < start + count; ++at) {
      const std::int64_t folded = std::abs(at) % (2 * length);
      cut.push_back(samples[channel * length + std::min(folded, 2 * length - 1 - folded)]);
    }
  }
  return cut;
}

}  // namespace

std::int64_t first_sample(std::int64_t frame, MediaFormat format) {
  return (sample_at(frame, format) + packet_samples / 2) / packet_samples * packet_samples;
}

EncoderSettings live_settings(int crf) {
  return {.codec = "libx264",
          .crf = std::max(crf, 1),  // The baseline profile cannot be lossless.
          .preset = "superfast",
          .options = {{"profile", "baseline"},
                      {"tune", "zerolatency"},
                      {"x264-params", "stitchable=1:scenecut=0:keyint=" + std::to_string(frames_per_fragment)}}};
}

std::vector<std::string_view> pieces_of(std::string_view segment) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  for (std::size_t at = 0; at + box_header_bytes <= segment.size();) {
    if (segment.substr(at + 4, 4) == "moof") {
      pieces.push_back(segment.substr(start, at - start));
      start = at;
    }
    at += std::max<std::size_t>(box_header_bytes, AV_RB32(&segment[at]));
  }
  pieces.push_back(segment.substr(start));
  return pieces;
}

class FragmentEncoder::Pipeline {
public:
  Pipeline(SegmentShape shape, const EncoderSettings& settings, const Tags& tags, Listener listener)
      : shape_{shape},
        listener_{std::move(listener)},
        video_{shape.size, shape.format.fps, settings},
        audio_{shape.format},
        muxer_{memory_output(bytes_), &video_.codec(), audio_.codec(), tags, Muxer::Layout::mp4_fragments},
        bytes_to_skip_{shape.skipped * frame_bytes(shape.size)} {}

  void add_audio(std::span<const float> samples) {
    const MediaFormat format = shape_.format;
    const std::int64_t early = sample_at(shape_.first_frame, format) - first_sample(shape_.first_frame, format);
    const std::int64_t packets = (format.samples_to_cover(length_in_frames()) + packet_samples - 1) / packet_samples;
    const std::int64_t length = packets * packet_samples;
    const PacketSink keep = [&](AVPacket& packet) {
      packet.dts = packet.pts -= margin;
      if (packet.pts >= 0 && packet.pts < length) sound_.push_back(ffmpeg::own(av_packet_clone(&packet)));
    };
    audio_.encode(
        excerpt(samples, format.channels, sample_at(shape_.skipped, format) - early - margin, length + 2 * margin),
        keep);
    audio_.finish(keep);
  }

  void add_frames(std::span<const std::uint8_t> pixels) {
    const std::size_t skipped = std::min(bytes_to_skip_, pixels.size());
    bytes_to_skip_ -= skipped;
    if (announced_ == 0) announce();
    pixels = pixels.subspan(skipped);
    if (pixels.size() > (length_in_frames() - video_.frames()) * frame_bytes(shape_.size)) {
      refuse_encoding("the model made too many frames");
    }
    const PacketSink write = [this](AVPacket& packet) {
      muxer_.write(video_.codec(), packet);
      if (++frames_ % frames_per_fragment == 0 || complete()) end_fragment();
    };
    video_.encode(pixels, write);
    if (video_.frames() == length_in_frames() && !complete()) video_.finish(write);
  }

  bool complete() const { return frames_ == length_in_frames(); }
  std::string_view file() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

private:
  int length_in_frames() const { return shape_.frames - shape_.skipped; }
  std::int64_t samples_in(int frames) const {
    return first_sample(shape_.first_frame + frames, shape_.format) - first_sample(shape_.first_frame, shape_.format);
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
  Muxer muxer_;
  std::deque<ffmpeg::Owned<AVPacket>> sound_;  ///< Until the fragment that it belongs to.
  std::size_t bytes_to_skip_;
  std::size_t announced_ = 0;
  int frames_ = 0;
};

FragmentEncoder::FragmentEncoder(SegmentShape shape, const EncoderSettings& settings, const Tags& tags,
                                 Listener listener) {
  ffmpeg::capture_log();
  pipeline_ = std::make_unique<Pipeline>(shape, settings, tags, std::move(listener));
}

FragmentEncoder::~FragmentEncoder() = default;

void FragmentEncoder::add_audio(std::span<const float> samples) { pipeline_->add_audio(samples); }

void FragmentEncoder::add_frames(std::span<const std::uint8_t> pixels) { pipeline_->add_frames(pixels); }

bool FragmentEncoder::complete() const { return pipeline_->complete(); }

std::string_view FragmentEncoder::file() const { return pipeline_->file(); }

}  // namespace backlot
