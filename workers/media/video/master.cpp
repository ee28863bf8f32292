#include "workers/media/video/master.hpp"

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/guarded.hpp"
#include "workers/media/video/muxer.hpp"

namespace backlot {

class MasterWriter::Pipeline {
public:
  Pipeline(std::unique_ptr<MediaOutput> output, Size size, MediaFormat format)
      // Of the lossless codecs that are faster than the usual encode, this is the smallest by a quarter.
      : video_{size, format.fps, EncoderSettings{.codec = "libx264", .crf = 0, .preset = "ultrafast"}},
        audio_{format, {"pcm_f32le", AV_SAMPLE_FMT_FLT}},
        muxer_{std::move(output), &video_.codec(), audio_.codec(), {}, Muxer::Layout::matroska} {}

  void add_audio(std::span<const float> samples) {
    if (has_audio_) refuse_encoding("the sound was given twice");
    const PacketSink write = [this](AVPacket& packet) { muxer_.write(audio_.codec(), packet); };
    audio_.encode(samples, write);
    audio_.finish(write);
    has_audio_ = true;
  }

  void add_frames(std::span<const std::uint8_t> pixels) {
    if (!has_audio_) refuse_encoding("frames were given before the sound");
    video_.encode(pixels, write_video_);
  }

  void finish() {
    video_.finish(write_video_);
    muxer_.finish();
  }

private:
  PictureEncoder video_;
  SoundEncoder audio_;
  Muxer muxer_;
  PacketSink write_video_ = [this](AVPacket& packet) { muxer_.write(video_.codec(), packet); };
  bool has_audio_ = false;
};

MasterWriter::MasterWriter(std::filesystem::path path, Size size, MediaFormat format) {
  ffmpeg::capture_log();
  pipeline_ = std::make_unique<Pipeline>(file_output(std::move(path)), size, format);
}

MasterWriter::~MasterWriter() = default;

void MasterWriter::add_audio(std::span<const float> samples) {
  guarded(pipeline_, refusal_, [&] { pipeline_->add_audio(samples); });
}

void MasterWriter::add_frames(std::span<const std::uint8_t> pixels) {
  guarded(pipeline_, refusal_, [&] { pipeline_->add_frames(pixels); });
}

void MasterWriter::finish() {
  guarded(pipeline_, refusal_, [&] { pipeline_->finish(); });
  pipeline_.reset();
}

}  // namespace backlot
