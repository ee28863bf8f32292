#include "workers/media/video/mp4_encoder.hpp"

#include <vector>

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/guarded.hpp"
#include "workers/media/video/muxer.hpp"

namespace backlot {

class Mp4Encoder::Pipeline {
public:
  Pipeline(std::unique_ptr<MediaOutput> output, Size size, MediaFormat format, const EncoderSettings& settings,
           const Tags& tags)
      : format_{format},
        video_{size, format.fps, settings},
        audio_{format},
        muxer_{std::move(output), &video_.codec(), audio_.codec(), tags} {}

  void add_audio(std::span<const float> samples) {
    if (has_audio_) refuse_encoding("the sound was given twice");
    audio_.encode(samples, write_audio_);
    has_audio_ = true;
  }

  void add_frames(std::span<const std::uint8_t> pixels) {
    if (!has_audio_) refuse_encoding("frames were given before the sound");
    video_.encode(pixels, write_video_);
  }

  void finish() {
    video_.finish(write_video_);
    if (!has_audio_) refuse_encoding("the clip has no sound");
    audio_.finish(write_audio_, format_.samples_to_cover(video_.frames()));
    muxer_.finish();
  }

private:
  MediaFormat format_;
  PictureEncoder video_;
  SoundEncoder audio_;
  Muxer muxer_;
  PacketSink write_video_ = [this](AVPacket& packet) { muxer_.write(video_.codec(), packet); };
  PacketSink write_audio_ = [this](AVPacket& packet) { muxer_.write(audio_.codec(), packet); };
  bool has_audio_ = false;
};

Mp4Encoder::Mp4Encoder(std::filesystem::path path, Size size, MediaFormat format, const EncoderSettings& settings,
                       const Tags& tags)
    : Mp4Encoder{file_output(std::move(path)), size, format, settings, tags} {}

Mp4Encoder::Mp4Encoder(std::unique_ptr<MediaOutput> output, Size size, MediaFormat format,
                       const EncoderSettings& settings, const Tags& tags) {
  ffmpeg::capture_log();
  pipeline_ = std::make_unique<Pipeline>(std::move(output), size, format, settings, tags);
}

Mp4Encoder::Mp4Encoder(Mp4Encoder&&) noexcept = default;
Mp4Encoder& Mp4Encoder::operator=(Mp4Encoder&&) noexcept = default;
Mp4Encoder::~Mp4Encoder() = default;

void Mp4Encoder::add_audio(std::span<const float> samples) {
  guarded(pipeline_, refusal_, [&] { pipeline_->add_audio(samples); });
}

void Mp4Encoder::add_frames(std::span<const std::uint8_t> pixels) {
  guarded(pipeline_, refusal_, [&] { pipeline_->add_frames(pixels); });
}

void Mp4Encoder::finish() {
  guarded(pipeline_, refusal_, [&] { pipeline_->finish(); });
  pipeline_.reset();
}

void check_encoder(const EncoderSettings& settings) {
  constexpr Size size{64, 64};
  constexpr MediaFormat format{.fps = 25, .sample_rate = 48000, .channels = 2};
  std::vector<std::uint8_t> file;
  Mp4Encoder encoder{memory_output(file), size, format, settings};
  encoder.add_audio(std::vector<float>(format.channels * format.samples_to_cover(1)));
  encoder.add_frames(std::vector<std::uint8_t>(size.width * size.height * 3 / 2, 128));
  encoder.finish();
}

}  // namespace backlot
