#include "actors/sink.hpp"

#include "actors/log.hpp"

namespace backlot {

using namespace std::chrono_literals;

Sink::Sink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
    : Actor{config, "sink"},
      owner_{std::move(owner)},
      upload_limit_{worker.settings.upload_limit},
      synthetic_{job.status.model && job.status.model->synthetic} {
  may_block_for(upload_limit_);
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

void Sink::upload(const std::function<SinkStored()>& put) { try_upload(put, Clock::now() + upload_limit_, 100ms); }

void Sink::try_upload(const std::function<SinkStored()>& put, Clock::time_point deadline, Clock::duration pause) {
  try {
    tell(owner_, put());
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

}  // namespace backlot
