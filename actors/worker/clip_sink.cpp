#include "actors/worker/sink.hpp"

namespace backlot {
namespace {

/// Encodes a clip as a video by itself.
class ClipSink : public Sink {
public:
  ClipSink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
      : Sink{config, worker, job, std::move(owner)},
        objects_{*worker.objects},
        settings_{worker.settings.encoder},
        key_{attempt_key(job.status.lease(), "video.mp4")},
        spec_{job.request.spec},
        bytes_to_come_{spec_.frames * frame_bytes(spec_.size)} {}

private:
  caf::message_handler start() override {
    guarded([this] { encoder_.emplace(scratch_file(), spec_.size, spec_.format, settings_, tags()); });
    return {[this](const rank::Audio& audio) { guarded([&] { encode_sound(audio.samples.as<float>()); }); },
            [this](const rank::Frames& frames) { guarded([&] { encode(frames.pixels.as<std::uint8_t>()); }); }};
  }

  void encode_sound(std::span<const float> samples) {
    measure_sound(samples);
    encoder_.value().add_audio(samples);
  }

  void encode(std::span<const std::uint8_t> pixels) {
    if (pixels.size() > bytes_to_come_)
      throw Failure{Blame::group, errc::encoder_failed, "the model made too many frames"};
    encoder_.value().add_frames(pixels);
    tell(owner(), rank::ChunkEncoded{});
    bytes_to_come_ -= pixels.size();
    if (bytes_to_come_ > 0) return;
    encoder_->finish();
    upload([this] { return SinkStored{objects_.put_file(key_, scratch_file())}; });
  }

  void on_exit() override {
    encoder_.reset();
    Sink::on_exit();
  }

  ObjectStore& objects_;
  EncoderSettings settings_;
  std::string key_;
  ClipSpec spec_;
  std::size_t bytes_to_come_;
  std::optional<Mp4Encoder> encoder_;
};

}  // namespace

caf::actor spawn_clip_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner) {
  return system.spawn<ClipSink, caf::detached>(worker, job, owner);
}

}  // namespace backlot
