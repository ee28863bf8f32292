#include "actors/worker/attempt_actor.hpp"

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "actors/worker/progress_tracker.hpp"
#include "actors/worker/segment_sink.hpp"
#include "actors/worker/sink_actor.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/contract/backend.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// Progress rides on renewals, and no more often than this.
constexpr auto progress_interval = 200ms;

/// How long a job rests after the object store has refused its video.
constexpr auto rest_after_outage = 5s;

Error handed_back(std::string code, std::string message) {
  return {Blame::dependency, std::move(code), std::move(message)};
}

bool is_store_error(const Error& error) { return error.code.starts_with("store_"); }

/// Their pixels, end to end. No other attempt could do without one that is missing or damaged, so that fails the job.
Blob fetch_keyframes(ObjectStore& objects, const std::string& job, const JobRequest& request) {
  std::string all;
  for (const Keyframe& keyframe : request.spec.keyframes) {
    const auto lost = [&](const char* how) {
      return Failure{Blame::request, "keyframe_lost",
                     fmt::format("the job's {} frame is {} in the object store; submit the job again",
                                 keyframe.frame_index == 0 ? "first" : "last", how)};
    };
    std::string pixels;
    try {
      pixels = objects.get(request.segment ? request.segment->keyframe : keyframe_key(job, keyframe.frame_index));
    } catch (const Failure& failure) {
      if (failure.error().code == "object_missing") throw lost("missing");
      throw;
    }
    if (sha256_hex(pixels) != keyframe.sha256) throw lost("damaged");
    all += pixels;
  }
  return Blob::copy_of(all);
}

class AttemptActor : public Actor {
public:
  AttemptActor(caf::actor_config& config, Worker worker, const Job& job, caf::actor group, Clock::time_point leased_at)
      : Actor{config, "attempt"},
        worker_{std::move(worker)},
        job_{job},
        lease_{job.status.lease()},
        period_{worker_.store->lease()},
        group_{std::move(group)},
        tracker_{job.status.work, job.status.progress},
        renewal_sent_{leased_at},
        renewed_{leased_at},
        saved_key_{job.status.resume_point ? job.status.resume_point->object.key : ""} {}

private:
  caf::message_handler start() override {
    set_subject({lease_.job, job_.status.attempts, job_.status.group, job_.status.request_id});
    logging::info("{}: attempt {} on {}", lease_.job, job_.status.attempts, job_.status.group);
    sink_ = (job_.request.segment ? spawn_segment_sink : spawn_sink)(system(), worker_, job_, handle());
    monitor(sink_);
    set_down_handler([this](const caf::down_msg&) {
      sink_ = nullptr;
      if (!stored_) fail({Blame::group, "encoder_failed", "the sink actor ended unexpectedly"});
      settle();
    });
    every(std::min<Clock::duration>(100ms, period_ / 10), [this] { tick(); });
    if (job_.status.preempted) on_verdict(Verdict::preempted);
    load_keyframes();  // The GPUs do not wait for the sink to open its encoders.

    return {[this](rank::StepFinished finished) {
              tracker_.step_finished(finished.step, Clock::now());
              progressed_ = true;
            },
            [this](const rank::ResumePointMade& resume_point) {
              unsaved_ = resume_point;  // If the store is slow, a newer one takes the place of one still waiting.
              save_resume_point();
            },
            [this](const rank::Audio& audio) { tell(sink_, audio); },
            [this](const rank::LastFrame& last) { tell(sink_, last); },
            [this](const rank::Frames& frames) {
              tell(sink_, frames);
              ++chunks_with_sink_;
              tracker_.frames_decoded(frames.pixels.bytes().size() / frame_bytes(job_.request.spec.size), Clock::now());
              progressed_ = true;
            },
            [this](rank::ChunkEncoded encoded) {
              --chunks_with_sink_;
              tell_ranks(encoded);
              refuse_short_clip();
            },
            [this](const LeftGroup& left) { on_left_group(left); },
            [this](const SinkStored& stored) {
              tracker_.stored(Clock::now());
              stored_ = stored;
            },
            [this](const SinkFailed& failed) { fail(failed.error); },
            [this](RenewNow) { renew(); },
            [this](const Drain& drain) {
              const Error reason = handed_back("worker_stopped", "the worker was shut down");
              yield(reason);
              after(drain.deadline - Clock::now(), [this, reason] { fail(reason); });
            }};
  }

  void on_exit() override {
    if (sink_) caf::anon_send_exit(sink_, caf::exit_reason::user_shutdown);
    sink_ = group_ = nullptr;
    unsaved_.reset();
  }

  ActorDetails details() const override {
    return {.detail = fmt::format("attempt {}, step {} of {}", job_.status.attempts, tracker_.progress().step,
                                  job_.status.work.steps)};
  }

  void tell_ranks(rank::Command command) { tell(group_, ToRanks{lease_.fence, std::move(command)}); }

  void tick() {
    const Clock::time_point now = Clock::now();
    const Clock::duration margin = period_ / 10;
    if (now > renewed_ + period_ - margin) stop(handed_back("lease_lapsed", "the worker could not renew its lease"));
    if (now - renewal_sent_ >= (progressed_ ? std::min<Clock::duration>(progress_interval, period_ / 4) : period_ / 4))
      renew();
    if (left_group_at_ && now > *left_group_at_ + worker_.settings.stall_limit) {
      fail(handed_back("store_stalled", "writing the video took longer than --stall-seconds"));
      given_up_on_writes_ = true;
    }
    save_resume_point();
    settle();
  }

  // The lease

  void renew() {
    if (renewing_) {
      progressed_ = true;
      return;
    }
    renewing_ = true;
    progressed_ = false;
    renewal_sent_ = Clock::now();
    offload(
        worker_.store_pool,
        [store = worker_.store, lease = lease_, progress = tracker_.progress(), serial = ++renewals_] {
          return store->renew(lease, progress, serial);
        },
        [this](const Outcome<Verdict>& renewal) {
          renewing_ = false;
          if (renewal.error) return;
          renewed_ = renewal_sent_;
          on_verdict(renewal.value);
        });
  }

  void on_verdict(Verdict verdict) {
    if (verdict == Verdict::preempted) yield(handed_back("preempted", "a job of higher priority took the group"));
    if (verdict == Verdict::stale) fail(handed_back("lease_lost", "the job was cancelled, or given to another group"));
  }

  // Keyframes and resume points

  void load_keyframes() {
    if (job_.request.spec.keyframes.empty()) return load_resume_point();
    offload(
        worker_.object_pool,
        [objects = worker_.objects, job = lease_.job, request = job_.request] {
          return fetch_keyframes(*objects, job, request);
        },
        [this](const Outcome<Blob>& loaded) {
          if (loaded.error) return fail(*loaded.error);
          keyframes_ = loaded.value;
          load_resume_point();
        });
  }

  void load_resume_point() {
    if (!job_.status.resume_point) return render({}, 0);
    offload(
        worker_.object_pool,
        [objects = worker_.objects, object = job_.status.resume_point->object] {
          const std::string bytes = objects->get(object.key);
          if (sha256_hex(bytes) != object.sha256) throw Failure{Blame::dependency, "object_corrupt", "it is damaged"};
          return Blob::copy_of(bytes);
        },
        [this](const Outcome<Blob>& loaded) {
          const int step = loaded.error ? 0 : job_.status.resume_point->step;
          if (loaded.error) logging::warning("{}: cannot use its resume point: {}", lease_.job, loaded.error->message);
          logging::info("{}: resuming after step {}", lease_.job, step);
          render(loaded.value, step);
        });
  }

  void render(const Blob& resume, int from_step) {
    tracker_.started(from_step, Clock::now());
    progressed_ = true;
    tell_ranks(rank::Render{job_.request.spec, resume, worker_.settings.resume_point_seconds,
                            std::exchange(keyframes_, {}), job_.request.segment.has_value()});
  }

  void save_resume_point() {
    if (saving_ || !unsaved_) return;
    saving_ = true;
    const rank::ResumePointMade made = *std::exchange(unsaved_, std::nullopt);
    const std::string key = attempt_key(lease_, fmt::format("step-{}.latents", made.step));
    offload(
        worker_.object_pool,
        [store = worker_.store, objects = worker_.objects, lease = lease_, made, key, older = saved_key_,
         fingerprint = job_.status.model->fingerprint] {
          const Verdict verdict =
              store->record_resume_point(lease, {objects->put(key, made.state.text()), made.step, fingerprint});
          if (verdict == Verdict::done && !older.empty()) objects->remove(older);
          return verdict;
        },
        [this, made, key](const Outcome<Verdict>& saved) {
          saving_ = false;
          resume_points_.note(saved.error);
          if (saved.error && is_store_error(*saved.error)) tell(group_, StoreTrouble{});
          if (!saved.error) {
            saved_key_ = key;
            on_verdict(saved.value);
            save_resume_point();
            return settle();
          }
          // While Redis is away the attempt cannot end anyway, so the work is worth holding on to.
          if (!unsaved_ && saved.error->code.starts_with("redis_")) unsaved_ = made;
        });
  }

  // Endings

  /// Gives the group up at the next step, unless denoising is over and finishing is quicker.
  void yield(const Error& reason) {
    if (tracker_.progress().stage < Stage::decoding) stop(reason);
  }

  void stop(const Error& reason) {
    if (stop_reason_) return;
    stop_reason_ = reason;
    tell_ranks(rank::Stop{});
  }

  void fail(const Error& error) {
    if (failure_ || stored_) return;
    failure_ = error;
    if (is_store_error(error)) tell(group_, StoreTrouble{});
    stop(error);
    if (sink_) caf::anon_send_exit(sink_, caf::exit_reason::user_shutdown);
  }

  void on_left_group(const LeftGroup& left) {
    left_group_at_ = Clock::now();
    const std::optional<Error>& reason = left.error ? left.error : stop_reason_;
    if (reason && !tracker_.has_all_frames()) fail(*reason);
    refuse_short_clip();
    settle();
  }

  /// It waits for the sink, which may know better what is wrong with the frames.
  void refuse_short_clip() {
    if (!left_group_at_ || chunks_with_sink_ > 0 || tracker_.has_all_frames()) return;
    fail({Blame::group, "engine_failed", "the model made too few frames"});
  }

  /// Records the end, and is repeated until Redis answers. It waits for the last resume point, which a retry needs.
  void settle() {
    const bool writing = sink_ || (!stored_ && (saving_ || unsaved_));
    if (settling_ || !left_group_at_ || (writing && !given_up_on_writes_)) return;
    settling_ = true;
    unsaved_.reset();
    offload(
        worker_.store_pool,
        [store = worker_.store, lease = lease_, stored = stored_, failure = failure_, progress = tracker_.progress()] {
          if (stored) return store->publish(lease, stored->video, progress, stored->last_frame, stored->warnings);
          return store->end_attempt(lease, *failure, is_store_error(*failure) ? rest_after_outage : 0s);
        },
        [this](const Outcome<Verdict>& settled) {
          settling_ = false;
          if (settled.error) return;
          if (!stored_) {
            const auto level = failure_->blame == Blame::dependency ? logging::Level::info : logging::Level::warning;
            logging::write(
                level, fmt::format("{}: attempt {} ended: {}", lease_.job, job_.status.attempts, failure_->message));
          } else if (settled.value == Verdict::done) {
            logging::info("{}: completed, {} bytes", lease_.job, stored_->video.bytes);
          } else {
            logging::warning("{}: its lease had ended, so its video was not published", lease_.job);
            return withdraw_video();
          }
          quit();
        });
  }

  /// Only its writer can be sure that a whole video was never published, so the janitor leaves this to it.
  void withdraw_video() {
    settling_ = true;
    offload(
        worker_.object_pool,
        [objects = worker_.objects, key = stored_->video.key] {
          remove_objects(*objects, {key}, "it was never published");
          return true;
        },
        [this](const Outcome<bool>& removed) {
          if (removed.error) logging::warning("{}: {}", lease_.job, removed.error->message);
          quit();
        });
  }

  const Worker worker_;
  const Job job_;
  const Lease lease_;
  const Clock::duration period_;
  caf::actor group_;
  caf::actor sink_;
  int chunks_with_sink_ = 0;
  ProgressTracker tracker_;
  Blob keyframes_;  ///< Until the ranks have them.

  Clock::time_point renewal_sent_;
  Clock::time_point renewed_;  ///< When the last renewal that succeeded was sent.
  int renewals_ = 0;
  bool renewing_ = false;
  bool progressed_ = false;

  std::optional<rank::ResumePointMade> unsaved_;
  std::string saved_key_;
  bool saving_ = false;
  Outage resume_points_{lease_.job + ": resume point"};

  std::optional<Clock::time_point> left_group_at_;
  bool given_up_on_writes_ = false;
  std::optional<Error> stop_reason_;
  std::optional<Error> failure_;
  std::optional<SinkStored> stored_;
  bool settling_ = false;
};

}  // namespace

caf::actor spawn_attempt(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& group,
                         Clock::time_point leased_at) {
  return system.spawn<AttemptActor>(worker, job, group, leased_at);
}

}  // namespace backlot
