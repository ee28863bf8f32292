#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "workers/media/ffmpeg.hpp"
#include "workers/media/video/mp4_encoder.hpp"

/// The two codecs of every clip. Their input and their errors are as Mp4Encoder describes.
namespace backlot {

using PacketSink = std::function<void(AVPacket&)>;

/// Of each channel, in a packet of AAC.
inline constexpr std::int64_t packet_samples = 1024;

/// The fewest samples that last as long as so many frames.
inline std::int64_t samples_to_cover(std::int64_t frames) {
  return (frames * audio_sample_rate + frames_per_second - 1) / frames_per_second;
}

[[noreturn]] void refuse_encoding(std::string message);

class PictureEncoder {
public:
  /// `options` are FFmpeg's, by name.
  PictureEncoder(Size size, const EncoderSettings& settings, const std::map<std::string, std::string>& options = {});

  const AVCodecContext& codec() const { return *codec_; }
  std::int64_t frames() const { return frames_; }
  void encode(std::span<const std::uint8_t> pixels, const PacketSink& sink);
  void finish(const PacketSink& sink);

private:
  ffmpeg::Owned<AVCodecContext> codec_;
  std::int64_t frames_ = 0;
};

class SoundEncoder {
public:
  SoundEncoder();

  const AVCodecContext& codec() const { return *codec_; }

  /// The whole sound, once. A packet's time is that of the first sample it decodes to, so the lead-in's is negative.
  void encode(std::span<const float> samples, const PacketSink& sink);

  /// Adds silence until there are `least_samples`, and gives the last packets.
  void finish(const PacketSink& sink, std::int64_t least_samples = 0);

private:
  /// Encodes what is waiting, as long as there are `least_samples` of it.
  void encode_waiting(std::int64_t least_samples, const PacketSink& sink);

  ffmpeg::Owned<AVCodecContext> codec_;
  std::array<std::vector<float>, audio_channels> waiting_;  ///< Only the last packet may be short.
  std::int64_t encoded_ = 0;
};

}  // namespace backlot
