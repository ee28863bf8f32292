#include <fmt/core.h>

#include "actors/worker/sink.hpp"
#include "storage/objects/local_copy.hpp"
#include "workers/media/video/fragment_encoder.hpp"
#include "workers/media/video/joiner.hpp"

namespace backlot {
namespace {

/// Encodes a clip as a segment, and joins it to the video that it follows.
class JoiningSink : public Sink {
public:
  JoiningSink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
      : Sink{config, worker, job, std::move(owner)},
        objects_{*worker.objects},
        settings_{worker.settings.encoder},
        key_{attempt_key(job.status.lease(), "video.mp4")},
        request_{job.request} {}

private:
  caf::message_handler start() override {
    guarded([this] {
      fetch_earlier_video();
      const ClipSpec& spec = request_.spec;
      encoder_.emplace(SegmentShape::of(request_),
                       settings_to_follow(earlier_->path(), spec.size, spec.format, settings_), tags(),
                       [](std::string_view /*piece*/) {});
    });
    return {[this](const rank::Audio& audio) { guarded([&] { encode_sound(audio.samples.as<float>()); }); },
            [this](const rank::Frames& frames) { guarded([&] { encode(frames.pixels.as<std::uint8_t>()); }); }};
  }

  /// Nothing decodes it, so only its checksum would show damage. An older record has none.
  void fetch_earlier_video() {
    const StoredObject& copy = request_.delivery.follows.value().copy;
    try {
      earlier_.emplace(*objects_.open(copy.key, 0));
    } catch (const Failure& failure) {
      if (failure.error().code != errc::object_missing) throw;
      throw Failure{Blame::request, errc::source_lost,
                    "the job's copy of the video to extend is missing in the object store; submit the job again"};
    }
    if (!copy.sha256.empty() && earlier_->sha256() != copy.sha256) {
      throw Failure{Blame::request, errc::unreadable_clip, "the video to extend is damaged: its checksum has changed"};
    }
  }

  void encode_sound(std::span<const float> samples) {
    measure_sound(samples);
    encoder_.value().add_audio(samples);
  }

  void encode(std::span<const std::uint8_t> pixels) {
    encoder_.value().add_frames(pixels);
    tell(owner(), rank::ChunkEncoded{});
    if (!encoder_->complete()) return;

    Joiner joiner{file_output(scratch_file()), request_.spec.format};
    joiner.add(earlier_->path(), encoder_->file());
    if (joiner.frames() != request_.frames()) {
      throw Failure{Blame::request, errc::unreadable_clip,
                    fmt::format("the video to extend is damaged: joined, it has {} of {} frames", joiner.frames(),
                                request_.frames())};
    }
    joiner.finish();
    upload([this] { return SinkStored{objects_.put_file(key_, scratch_file())}; });
  }

  void on_exit() override {
    encoder_.reset();
    earlier_.reset();
    Sink::on_exit();
  }

  ObjectStore& objects_;
  EncoderSettings settings_;
  std::string key_;
  JobRequest request_;
  std::optional<LocalCopy> earlier_;
  std::optional<FragmentEncoder> encoder_;
};

}  // namespace

caf::actor spawn_joining_sink(caf::actor_system& system, const Worker& worker, const Job& job,
                              const caf::actor& owner) {
  return system.spawn<JoiningSink, caf::detached>(worker, job, owner);
}

}  // namespace backlot
