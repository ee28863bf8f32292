#pragma once

#include <atomic>
#include <span>

#include "actors/worker/worker.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

/// What the sinks share: each ends by telling its attempt SinkStored or SinkFailed.
class Sink : public Actor {
protected:
  Sink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner);

  const caf::actor& owner() const { return owner_; }
  const Tags& tags() const { return tags_; }
  /// Where the video may be written before it is stored.
  const std::filesystem::path& scratch_file() const { return scratch_file_; }

  /// If the sound that the model made is silent, SinkStored will carry a warning.
  void measure_sound(std::span<const float> samples);

  /// Whatever `action` throws is the end. It is skipped once the sink has been told to exit.
  void guarded(const std::function<void()>& action);

  /// It is the upload that is tried again, not the render.
  void upload(const std::function<SinkStored()>& put);

  void on_exit() override;

private:
  bool intercept(caf::mailbox_element& message) override;
  void try_upload(const std::function<SinkStored()>& put, Clock::time_point deadline, Clock::duration pause);
  void fail(Error error);

  caf::actor owner_;
  Clock::duration upload_limit_;
  std::filesystem::path scratch_file_;
  Tags tags_;
  std::vector<Warning> warnings_;
  std::atomic<bool> dismissed_ = false;
};

/// Starts the sink that the job's Delivery calls for, on a thread of its own. It takes rank::Audio, rank::Frames and
/// rank::Tail, answers each chunk with ChunkEncoded, and stores the result. However it ends, its encoder ends and
/// its scratch file is removed.
caf::actor spawn_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);

// One for each kind of Delivery.
caf::actor spawn_clip_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);
caf::actor spawn_master_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);
caf::actor spawn_segment_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);
caf::actor spawn_joining_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner);

}  // namespace backlot
