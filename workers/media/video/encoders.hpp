#pragma once

#include <functional>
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

[[noreturn]] void refuse_encoding(std::string message);

class PictureEncoder {
public:
  PictureEncoder(Size size, int fps, const EncoderSettings& settings);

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
  explicit SoundEncoder(MediaFormat format);

  const AVCodecContext& codec() const { return *codec_; }

  /// The whole sound, once. A packet's time is that of the first sample it decodes to, so the lead-in's is negative.
  void encode(std::span<const float> samples, const PacketSink& sink);

  /// Adds silence until there are `least_samples`, and gives the last packets.
  void finish(const PacketSink& sink, std::int64_t least_samples = 0);

private:
  /// Encodes what is waiting, as long as there are `least_samples` of it.
  void encode_waiting(std::int64_t least_samples, const PacketSink& sink);

  ffmpeg::Owned<AVCodecContext> codec_;
  std::vector<std::vector<float>> waiting_;  ///< By channel. Only the last packet may be short.
  std::int64_t encoded_ = 0;
};

}  // namespace backlot
