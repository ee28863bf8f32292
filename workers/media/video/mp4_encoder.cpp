#include "workers/media/video/mp4_encoder.hpp"

#include <vector>

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/mp4_muxer.hpp"

namespace backlot {

class Mp4Encoder::Pipeline {
public:
  Pipeline(std::unique_ptr<MediaOutput> output, Size size, const EncoderSettings& settings, const Tags& tags)
      : video_{size, settings}, muxer_{std::move(output), video_.codec(), audio_.codec(), tags} {}

  void add_audio(std::span<const float> samples) {
    if (has_audio_) refuse_encoding("the sound was given twice");
    audio_.encode(samples, write_audio_);
    has_audio_ = true;
  }

  void add_frames(std::span<const std::uint8_t> pixels) {
    if (!has_audio_) refuse_encoding("frames were given before the sound");
    add_opening(pixels);
  }

  void add_opening(std::span<const std::uint8_t> pixels) { video_.encode(pixels, write_video_); }

  void finish() {
    video_.finish(write_video_);
    if (!has_audio_) refuse_encoding("the clip has no sound");
    audio_.finish(write_audio_, samples_to_cover(video_.frames()));
    muxer_.finish();
  }

private:
  PictureEncoder video_;
  SoundEncoder audio_;
  Mp4Muxer muxer_;
  PacketSink write_video_ = [this](AVPacket& packet) { muxer_.write(video_.codec(), packet); };
  PacketSink write_audio_ = [this](AVPacket& packet) { muxer_.write(audio_.codec(), packet); };
  bool has_audio_ = false;
};

Mp4Encoder::Mp4Encoder(std::filesystem::path path, Size size, const EncoderSettings& settings, const Tags& tags)
    : Mp4Encoder{file_output(std::move(path)), size, settings, tags} {}

Mp4Encoder::Mp4Encoder(std::unique_ptr<MediaOutput> output, Size size, const EncoderSettings& settings,
                       const Tags& tags) {
  ffmpeg::capture_log();
  pipeline_ = std::make_unique<Pipeline>(std::move(output), size, settings, tags);
}

Mp4Encoder::Mp4Encoder(Mp4Encoder&&) noexcept = default;
Mp4Encoder& Mp4Encoder::operator=(Mp4Encoder&&) noexcept = default;
Mp4Encoder::~Mp4Encoder() = default;

template <class Action>
void Mp4Encoder::guarded(Action action) {
  if (!pipeline_) throw Failure{refusal_};
  ffmpeg::capture_log();
  try {
    action();
  } catch (...) {
    refusal_ = current_error();
    pipeline_.reset();
    throw Failure{refusal_};
  }
}

void Mp4Encoder::add_audio(std::span<const float> samples) {
  guarded([&] { pipeline_->add_audio(samples); });
}

void Mp4Encoder::add_frames(std::span<const std::uint8_t> pixels) {
  guarded([&] { pipeline_->add_frames(pixels); });
}

void Mp4Encoder::add_opening(std::span<const std::uint8_t> pixels) {
  guarded([&] { pipeline_->add_opening(pixels); });
}

void Mp4Encoder::finish() {
  guarded([&] { pipeline_->finish(); });
  pipeline_.reset();
}

void check_encoder(const EncoderSettings& settings) {
  constexpr Size size{64, 64};
  std::vector<std::uint8_t> file;
  Mp4Encoder encoder{memory_output(file), size, settings};
  encoder.add_audio(std::vector<float>(audio_channels * audio_sample_rate / frames_per_second));
  encoder.add_frames(std::vector<std::uint8_t>(size.width * size.height * 3 / 2, 128));
  encoder.finish();
}

}  // namespace backlot
