#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "scheduler/base/cores.hpp"
#include "workers/media/ffmpeg.hpp"
#include "workers/media/video/mp4_encoder.hpp"

/// The encoders of picture and sound. Their input and their errors are as Mp4Encoder describes.
namespace backlot {

using PacketSink = std::function<void(AVPacket&)>;

/// Of each channel, in a packet of AAC.
inline constexpr std::int64_t packet_samples = 1024;

[[noreturn]] void refuse_encoding(std::string message);

struct PictureCodec {
  std::string name;  ///< Of an FFmpeg encoder.
  AVPixelFormat pixel_format = AV_PIX_FMT_YUV420P;
  AVChromaLocation chroma_location = AVCHROMA_LOC_CENTER;
  std::uint32_t tag = 0;  ///< In the container, if not the usual one.
  std::map<std::string, std::string> options;

  static PictureCodec of(const EncoderSettings& settings);
};

struct SoundCodec {
  const char* name = "aac";
  AVSampleFormat sample_format = AV_SAMPLE_FMT_FLTP;  ///< This, or interleaved floats or 32-bit integers.
};

class PictureEncoder {
public:
  PictureEncoder(Size size, int fps, const EncoderSettings& settings)
      : PictureEncoder{size, fps, PictureCodec::of(settings)} {}
  PictureEncoder(Size size, int fps, const PictureCodec& codec, const Cores& cores = Cores::here());

  const AVCodecContext& codec() const { return *codec_; }
  std::int64_t frames() const { return frames_; }
  void encode(std::span<const std::uint8_t> pixels, const PacketSink& sink);
  /// Takes only the pixels of a frame that has the encoder's size and format.
  void encode(const AVFrame& picture, const PacketSink& sink);
  void finish(const PacketSink& sink);

private:
  ffmpeg::Owned<AVCodecContext> codec_;
  std::int64_t frames_ = 0;
};

class SoundEncoder {
public:
  explicit SoundEncoder(MediaFormat format, SoundCodec codec = {});

  const AVCodecContext& codec() const { return *codec_; }

  /// The next samples, one channel after another. A packet's time is that of the first sample it decodes to, so the
  /// lead-in's is negative.
  void encode(std::span<const float> samples, const PacketSink& sink);
  void encode_interleaved(std::span<const float> samples, const PacketSink& sink);

  /// Adds silence until there are `least_samples`, and gives the last packets.
  void finish(const PacketSink& sink, std::int64_t least_samples = 0);

private:
  std::int64_t packet_length() const { return codec_->frame_size > 0 ? codec_->frame_size : packet_samples; }
  void fill(AVFrame& frame, std::int64_t start) const;
  /// Encodes what is waiting, as long as there are `least_samples` of it.
  void encode_waiting(std::int64_t least_samples, const PacketSink& sink);

  ffmpeg::Owned<AVCodecContext> codec_;
  std::vector<std::vector<float>> waiting_;  ///< By channel. Only the last packet may be short.
  std::int64_t encoded_ = 0;
};

}  // namespace backlot
