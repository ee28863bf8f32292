#include "actors/worker/sink.hpp"

#include <limits>

#include "actors/runtime/log.hpp"
#include "workers/media/video/loudness.hpp"

namespace backlot {

using namespace std::chrono_literals;

Sink::Sink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
    : Actor{config, "sink"},
      owner_{std::move(owner)},
      upload_limit_{worker.settings.upload_limit},
      scratch_file_{worker.settings.scratch / (job.status.id + "-" + job.status.fence + ".mp4")},
      tags_{tags_of(job)} {
  may_block_for(upload_limit_);
}

void Sink::on_exit() {
  std::error_code ignored;
  std::filesystem::remove(scratch_file_, ignored);
  owner_ = nullptr;
}

/// The order to exit may be behind a whole clip of frames.
bool Sink::intercept(caf::mailbox_element& message) {
  if (message.content().match_elements<caf::exit_msg>()) dismissed_ = true;
  return false;
}

void Sink::guarded(const std::function<void()>& action) {
  if (dismissed_) return;
  try {
    action();
  } catch (...) {
    fail(current_error());
  }
}

void Sink::measure_sound(std::span<const float> samples) {
  LoudnessMeter meter;
  meter.add_planar(samples);
  const double level = meter.level().value_or(-std::numeric_limits<double>::infinity());
  if (level > quietest_sound) return;
  warnings_.push_back(
      {"silent_audio", fmt::format("the model made no audible sound: its level is {:.1f} dB, which is not "
                                   "above {} dB; describe the sound in the prompt, or try another seed",
                                   level, quietest_sound)});
}

void Sink::upload(const std::function<SinkStored()>& put) { try_upload(put, Clock::now() + upload_limit_, 100ms); }

void Sink::try_upload(const std::function<SinkStored()>& put, Clock::time_point deadline, Clock::duration pause) {
  try {
    SinkStored stored = put();
    stored.warnings = warnings_;
    tell(owner_, std::move(stored));
    quit();
  } catch (const Failure& failure) {
    if (Clock::now() + pause > deadline) return fail(failure.error());
    logging::warning("upload of a video: {}; retrying", failure.error().message);
    after(pause, [=, this] { try_upload(put, deadline, std::min<Clock::duration>(2 * pause, 5s)); });
  }
}

void Sink::fail(Error error) {
  tell(owner_, SinkFailed{std::move(error)});
  quit();
}

caf::actor spawn_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner) {
  const Delivery& delivery = job.request.delivery;
  if (delivery.follows) return spawn_joining_sink(system, worker, job, owner);
  if (job.request.is_shot() || !job.request.formats.empty()) return spawn_master_sink(system, worker, job, owner);
  return (delivery.session.empty() ? spawn_clip_sink : spawn_segment_sink)(system, worker, job, owner);
}

}  // namespace backlot
