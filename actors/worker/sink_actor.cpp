#include "actors/worker/sink_actor.hpp"

#include "actors/worker/sink.hpp"
#include "storage/objects/local_copy.hpp"
#include "workers/contract/backend.hpp"
#include "workers/media/video/opening.hpp"

namespace backlot {
namespace {

LocalCopy fetch_source(ObjectStore& objects, const std::string& key) {
  try {
    return LocalCopy{*objects.open(key, 0)};
  } catch (const Failure& failure) {
    if (failure.error().code != "object_missing") throw;
    throw Failure{Blame::request, "source_lost",
                  "the job's copy of the video to extend is missing in the object store; submit the job again"};
  }
}

class SinkActor : public Sink {
public:
  SinkActor(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
      : Sink{config, worker, job, std::move(owner)},
        objects_{*worker.objects},
        settings_{worker.settings},
        key_{attempt_key(job.status.lease(), "video.mp4")},
        file_{settings_.scratch / (job.status.id + "-" + job.status.fence + ".mp4")},
        size_{job.request.spec.size},
        bytes_to_come_{job.request.spec.frames * frame_bytes(size_)},
        source_key_{source_key(job.status.id)},
        extends_{job.request.extends} {}

private:
  caf::message_handler start() override {
    guarded([this] {
      encoder_.emplace(file_, size_, settings_.encoder, tags());
      if (!extends_) return;
      const LocalCopy source = fetch_source(objects_, source_key_);
      opening_.emplace(source.path(), extends_->frames, *encoder_);
      repeated_bytes_ = frame_bytes(size_);
    });
    return {[this](const rank::Audio& audio) { guarded([&] { encode_sound(audio.samples.as<float>()); }); },
            [this](const rank::Frames& frames) { guarded([&] { encode(frames.pixels.as<std::uint8_t>()); }); }};
  }

  void encode_sound(std::span<const float> samples) {
    measure_sound(samples);
    if (!opening_) return encoder_.value().add_audio(samples);
    encoder_.value().add_audio(opening_->followed_by(samples));
  }

  void encode(std::span<const std::uint8_t> pixels) {
    if (pixels.size() > bytes_to_come_) throw Failure{Blame::group, "encoder_failed", "the model made too many frames"};
    encoder_.value().add_frames(pixels.subspan(std::min(std::exchange(repeated_bytes_, 0), pixels.size())));
    tell(owner(), rank::ChunkEncoded{});
    bytes_to_come_ -= pixels.size();
    if (bytes_to_come_ > 0) return;
    encoder_->finish();
    upload([this] { return SinkStored{objects_.put_file(key_, file_)}; });
  }

  void on_exit() override {
    encoder_.reset();
    opening_.reset();
    std::error_code ignored;
    std::filesystem::remove(file_, ignored);
    Sink::on_exit();
  }

  ObjectStore& objects_;
  WorkerSettings settings_;
  std::string key_;
  std::filesystem::path file_;
  Size size_;
  std::size_t bytes_to_come_;
  std::string source_key_;
  std::optional<Extension> extends_;
  std::optional<Mp4Encoder> encoder_;
  std::optional<Opening> opening_;
  std::size_t repeated_bytes_ = 0;  ///< Of the opening's last frame, with which the clip begins.
};

}  // namespace

caf::actor spawn_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner) {
  return system.spawn<SinkActor, caf::detached>(worker, job, owner);
}

}  // namespace backlot
