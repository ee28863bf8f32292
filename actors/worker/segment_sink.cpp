#include "actors/runtime/log.hpp"
#include "actors/worker/sink.hpp"
#include "storage/jobs/session_store.hpp"
#include "workers/media/video/fragment_encoder.hpp"

namespace backlot {
namespace {

/// Encodes a clip as a segment, and sends each piece to its live session as soon as it exists.
class SegmentSink : public Sink {
public:
  SegmentSink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
      : Sink{config, worker, job, std::move(owner)},
        objects_{*worker.objects},
        sessions_{worker.store->scripts()},
        crf_{worker.settings.encoder.crf},
        lease_{job.status.lease()},
        shape_{SegmentShape::of(job.request)},
        session_{job.request.delivery.session} {}

private:
  caf::message_handler start() override {
    guarded([this] {
      encoder_.emplace(shape_, live_settings(crf_), tags(), [this](std::string_view piece) { relay(piece); });
    });
    return {[this](const rank::Audio& audio) { guarded([&] { encode_sound(audio.samples.as<float>()); }); },
            [this](const rank::Tail& tail) { tail_ = tail.bytes; },
            [this](const rank::Frames& frames) { guarded([&] { encode(frames.pixels.as<std::uint8_t>()); }); }};
  }

  void encode_sound(std::span<const float> samples) {
    measure_sound(samples);
    encoder_.value().add_audio(samples);
  }

  void encode(std::span<const std::uint8_t> pixels) {
    encoder_.value().add_frames(pixels);
    tell(owner(), rank::ChunkEncoded{});
    if (!encoder_->complete()) return;
    if (!tail_)
      throw Failure{Blame::group, errc::engine_failed, "the model gave nothing for the next segment to go on from"};
    upload([this] {
      const std::string tail_key = fmt::format("{}{}-{}.rgb", job_prefix(session_), lease_.job, lease_.fence);
      return SinkStored{objects_.put(attempt_key(lease_, "video.mp4"), encoder_->file()),
                        objects_.put(tail_key, tail_.text())};
    });
  }

  /// After a piece is lost the rest are of no use, and the session reads them from the stored segment.
  void relay(std::string_view piece) {
    try {
      if (relaying_) sessions_.relay(session_, {lease_.job, pieces_++, piece});
    } catch (const Failure& failure) {
      relaying_ = false;
      logging::warning("{}: it will not be streamed until it is stored: {}", lease_.job, failure.what());
    }
  }

  void on_exit() override {
    encoder_.reset();
    tail_ = {};
    Sink::on_exit();
  }

  ObjectStore& objects_;
  SessionStore sessions_;
  int crf_;
  Lease lease_;
  SegmentShape shape_;
  std::string session_;
  std::optional<FragmentEncoder> encoder_;
  Blob tail_;
  int pieces_ = 0;
  bool relaying_ = true;
};

}  // namespace

caf::actor spawn_segment_sink(caf::actor_system& system, const Worker& worker, const Job& job,
                              const caf::actor& owner) {
  return system.spawn<SegmentSink, caf::detached>(worker, job, owner);
}

}  // namespace backlot
