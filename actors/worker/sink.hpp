#pragma once

#include <atomic>
#include <span>

#include "actors/worker/worker.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

/// What the sinks of clips and of segments share: each ends by telling its attempt SinkStored or SinkFailed.
class Sink : public Actor {
protected:
  Sink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner);

  const caf::actor& owner() const { return owner_; }
  const Tags& tags() const { return tags_; }

  /// If the sound that the model made is silent, SinkStored will carry a warning.
  void measure_sound(std::span<const float> samples);

  /// Whatever `action` throws is the end. It is skipped once the sink has been told to exit.
  void guarded(const std::function<void()>& action);

  /// It is the upload that is tried again, not the render.
  void upload(const std::function<SinkStored()>& put);

  void on_exit() override { owner_ = nullptr; }

private:
  bool intercept(caf::mailbox_element& message) override;
  void try_upload(const std::function<SinkStored()>& put, Clock::time_point deadline, Clock::duration pause);
  void fail(Error error);

  caf::actor owner_;
  Clock::duration upload_limit_;
  Tags tags_;
  std::vector<Warning> warnings_;
  std::atomic<bool> dismissed_ = false;
};

}  // namespace backlot
