#include "actors/worker/attempt.hpp"

#include <array>
#include <utility>

#include <fmt/core.h>

#include "actors/runtime/cadence.hpp"
#include "scheduler/base/disk.hpp"

namespace backlot::attempt {
namespace {

using namespace std::chrono_literals;
using logging::Level;

/// How long a job rests after the object store has refused its video.
constexpr std::chrono::milliseconds rest_after_outage = 5s;

Error handed_back(ErrorCode code, std::string message) { return {Blame::dependency, code, std::move(message)}; }

bool is_store_trouble(const Error& error) { return is_object_store_fault(error.code) || is_full_shared_disk(error); }

Error worker_stopped() { return handed_back(errc::worker_stopped, "the worker was shut down"); }

}  // namespace

const char* name_of(Phase phase) {
  return std::array{"fetching", "rendering", "writing", "recording", "withdrawing", "over"}.at(
      static_cast<std::size_t>(phase));
}

Attempt::Attempt(Job job, WorkerSettings settings, Clock::time_point leased_at, int fleet_size)
    : job_{std::move(job)},
      settings_{std::move(settings)},
      tracker_{job_.status.work, job_.status.progress},
      stage_began_at_{leased_at},
      fleet_size_{fleet_size},
      renewals_{.last_sent = leased_at, .last_granted = leased_at},
      resume_points_{.saved_key = job_.status.resume_point ? job_.status.resume_point->object.key : ""} {}

Effects Attempt::on(const Event& event, Clock::time_point now) {
  if (phase_ == Phase::over) return {};
  now_ = now;
  std::visit([this](const auto& happened) { handle(happened); }, event);
  if (phase_ == Phase::writing) finish_writing();
  return std::exchange(effects_, {});
}

void Attempt::handle(const Answered& answered) {
  std::visit([&](const auto& call) { after(call, answered.reply); }, answered.call);
}

void Attempt::handle(const Tick&) {
  const Clock::duration lease = settings_.lease;
  if (now_ > renewals_.last_granted + lease - lease / 10) {
    stop_ranks(handed_back(errc::lease_lapsed, "the worker could not renew its lease"));
  }
  if (stop_deadline_ && now_ >= *stop_deadline_) fail(worker_stopped());

  if (std::exchange(stage_, progress().stage) != progress().stage) stage_began_at_ = now_;
  const Clock::duration interval =
      renewals_.news ? std::min(cadence::progress(now_ - stage_began_at_, fleet_size_), lease / 4) : lease / 4;
  if (now_ - renewals_.last_sent >= interval) renew();
  save_resume_point();
  if (phase_ == Phase::recording) record();
}

// Fetching

void Attempt::handle(const Start&) {
  log(Level::info, fmt::format("attempt {} on {}", job_.status.attempts, job_.status.group));
  if (job_.status.preempted) heed(Verdict::preempted);
  const Fetch fetch{job_.request.spec, settings_.loras, job_.status.resume_point};
  if (!fetch.is_essential() && !fetch.resume_point) return render({}, 0);
  effects_.emplace_back(fetch);
}

void Attempt::after(const Fetch& fetch, const Reply& reply) {
  if (reply.error && fetch.is_essential()) return fail(*reply.error);
  if (const std::optional<Error>& error = reply.error ? reply.error : reply.resume_error) {
    log(Level::warning, "cannot use its resume point: " + error->message);
  }
  const int step = reply.resume ? fetch.resume_point->step : 0;
  if (fetch.resume_point) log(Level::info, fmt::format("resuming after step {}", step));
  render(reply, step);
}

void Attempt::render(const Reply& fetched, int from_step) {
  if (phase_ != Phase::fetching || stop_reason_) return;
  phase_ = Phase::rendering;
  tracker_.started(from_step, now_);
  renewals_.news = true;
  tell_ranks(rank::Render{job_.request.spec, fetched.resume, settings_.resume_point_seconds, fetched.inputs,
                          !job_.request.delivery.session.empty(), pause_step(), previews_.watched});
}

// Rendering

void Attempt::handle(const rank::StepFinished& finished) {
  tracker_.step_finished(finished.step, now_);
  renewals_.news = true;
}

void Attempt::handle(const FramesDecoded& decoded) {
  ++chunks_with_sink_;
  tracker_.frames_decoded(decoded.count, now_);
  renewals_.news = true;
}

void Attempt::handle(const rank::ChunkEncoded&) {
  --chunks_with_sink_;
  tell_ranks(rank::ChunkEncoded{});
  fail_if_frames_are_missing();
}

void Attempt::handle(const rank::Preview& preview) {
  previews_.latest = preview;
  previews_.unsaved = !pauses_at(preview.step);
  save_preview();
}

void Attempt::save_preview() {
  if (previews_.under_way || !previews_.unsaved || phase_ != Phase::rendering) return;
  previews_.unsaved = false;
  previews_.under_way = true;
  effects_.emplace_back(saving_of_preview());
}

SavePreview Attempt::saving_of_preview() const {
  return {previews_.latest.value(), job_.request.spec.format.seconds_of(job_.request.spec.frames)};
}

/// The video is no worse for a preview that is lost.
void Attempt::after(const SavePreview&, const Reply& reply) {
  previews_.under_way = false;
  if (reply.error) log(Level::warning, "cannot save a preview: " + reply.error->message);
  save_preview();
}

void Attempt::handle(const rank::ResumePointMade& made) {
  // It is recorded only with the pause, or another attempt could start past it with no preview to show.
  if (pauses_at(made.step)) {
    if (!std::holds_alternative<std::monostate>(result_) || !previews_.latest) return;
    result_ = Paused{made};
    resume_points_.unsaved.reset();
    effects_.emplace_back(DismissSink{});
    return;
  }
  resume_points_.unsaved = made;
  save_resume_point();
}

void Attempt::save_resume_point() {
  if (resume_points_.under_way || !resume_points_.unsaved || phase_ > Phase::writing) return;
  resume_points_.under_way = true;
  effects_.emplace_back(saving_of(*std::exchange(resume_points_.unsaved, std::nullopt)));
}

SaveResumePoint Attempt::saving_of(rank::ResumePointMade made) const {
  std::string key = attempt_key(job_.status.lease(), fmt::format("step-{}.latents", made.step));
  return {std::move(made), std::move(key), job_.status.model.value().fingerprint, resume_points_.saved_key};
}

void Attempt::after(const SaveResumePoint& save, const Reply& reply) {
  resume_points_.under_way = false;
  const bool was_failing = std::exchange(resume_points_.failing, reply.error.has_value());
  if (!reply.error) {
    resume_points_.saved_key = save.key;
    heed(reply.verdict);
    return save_resume_point();
  }
  if (!was_failing) log(Level::warning, "cannot save a resume point: " + reply.error->message);
  if (is_store_trouble(*reply.error)) effects_.emplace_back(StoreTrouble{});
  // While Redis is away the attempt cannot end anyway, so the work is worth holding on to.
  if (!resume_points_.unsaved && is_redis_fault(reply.error->code)) resume_points_.unsaved = save.made;
}

// The lease

void Attempt::handle(const RenewNow&) { renew(); }

void Attempt::renew() {
  renewals_.news = renewals_.under_way;  // Then the next follows soon.
  if (std::exchange(renewals_.under_way, true)) return;
  renewals_.last_sent = now_;
  effects_.emplace_back(Renew{tracker_.progress(), ++renewals_.serial});
}

void Attempt::after(const Renew&, const Reply& reply) {
  renewals_.under_way = false;
  if (reply.error) return;
  renewals_.last_granted = renewals_.last_sent;
  const bool watched = reply.verdict == Verdict::watched;
  if (std::exchange(previews_.watched, watched) != watched && phase_ == Phase::rendering) {
    tell_ranks(rank::Watch{watched});
  }
  heed(reply.verdict);
}

void Attempt::heed(Verdict verdict) {
  if (verdict == Verdict::preempted) {
    stop_unless_decoding(handed_back(errc::preempted, "a job of higher priority took the group"));
  }
  if (verdict == Verdict::stale)
    fail(handed_back(errc::lease_lost, "the job was cancelled, or given to another group"));
}

// Leaving the group

void Attempt::handle(const StopBy& stop_by) {
  stop_deadline_ = stop_by.deadline;
  stop_unless_decoding(worker_stopped());
}

/// Once denoising is over, finishing is quicker.
void Attempt::stop_unless_decoding(const Error& reason) {
  if (tracker_.progress().stage < Stage::decoding) stop_ranks(reason);
}

void Attempt::stop_ranks(const Error& reason) {
  if (stop_reason_) return;
  stop_reason_ = reason;
  tell_ranks(rank::Stop{});
}

void Attempt::fail(const Error& error) {
  if (!std::holds_alternative<std::monostate>(result_)) return;
  result_ = error;
  if (is_store_trouble(error)) effects_.emplace_back(StoreTrouble{});
  stop_ranks(error);
  if (sink_runs_) effects_.emplace_back(DismissSink{});
}

void Attempt::handle(const LeftGroup& left) {
  phase_ = Phase::writing;
  writing_deadline_ = now_ + settings_.stall_limit;
  const std::optional<Error>& reason = left.error ? left.error : stop_reason_;
  if (reason && !tracker_.has_all_frames()) fail(*reason);
  fail_if_frames_are_missing();
}

// Writing

/// It waits for the sink, which may know better what is wrong with the frames.
void Attempt::fail_if_frames_are_missing() {
  if (phase_ != Phase::writing || (sink_runs_ && chunks_with_sink_ > 0) || tracker_.has_all_frames()) return;
  fail({Blame::group, errc::engine_failed, "the model made too few frames"});
}

void Attempt::handle(const SinkStored& stored) {
  if (phase_ > Phase::writing) return;
  tracker_.stored(now_);
  result_ = stored;  // Even after a failure: if the lease still stands, the video is as good as any.
}

void Attempt::handle(const SinkFailed& failed) { fail(failed.error); }

void Attempt::handle(const SinkGone&) {
  sink_runs_ = false;
  fail({Blame::group, errc::encoder_failed, "the sink actor ended unexpectedly"});
}

void Attempt::finish_writing() {
  const bool retry_needs_more =
      !std::holds_alternative<SinkStored>(result_) && (resume_points_.under_way || resume_points_.unsaved);
  const bool pause_must_wait = std::holds_alternative<Paused>(result_) && previews_.under_way;  // They share a key.
  if (sink_runs_ || retry_needs_more || pause_must_wait) {
    if (now_ <= writing_deadline_) return;
    fail(handed_back(errc::store_stalled, "writing the video took longer than --stall-seconds"));
  }
  phase_ = Phase::recording;
  resume_points_.unsaved.reset();
  record();
}

// Recording

void Attempt::record() {
  if (std::exchange(recording_under_way_, true)) return;
  if (const auto* const stored = std::get_if<SinkStored>(&result_)) {
    effects_.emplace_back(Publish{*stored, tracker_.progress()});
    return;
  }
  if (const auto* const paused = std::get_if<Paused>(&result_)) {
    effects_.emplace_back(Pause{saving_of(paused->made), saving_of_preview(), tracker_.progress()});
    return;
  }
  const Error& error = std::get<Error>(result_);
  effects_.emplace_back(End{error, is_store_trouble(error) ? rest_after_outage : 0ms});
}

void Attempt::after(const Pause& pause, const Reply& reply) {
  recording_under_way_ = false;
  if (!reply.error) {
    if (reply.verdict == Verdict::done)
      log(Level::info, fmt::format("paused after step {}", pause.preview.preview.step));
    return quit();
  }
  if (is_redis_fault(reply.error->code)) return;
  result_ = *reply.error;
  if (is_store_trouble(*reply.error)) effects_.emplace_back(StoreTrouble{});
}

void Attempt::after(const Publish& publish, const Reply& reply) {
  recording_under_way_ = false;
  if (reply.error) return;
  if (reply.verdict == Verdict::done) {
    const char* const outcome = job_.request.formats.empty() ? "completed" : "rendered";
    log(Level::info, fmt::format("{}, {} bytes", outcome, publish.stored.video.bytes));
    return quit();
  }
  log(Level::warning, "its lease had ended, so its video was not published");
  phase_ = Phase::withdrawing;
  Withdraw withdraw{{publish.stored.video.key}};
  if (publish.stored.tail) withdraw.keys.push_back(publish.stored.tail->key);
  if (publish.stored.master) withdraw.keys.push_back(publish.stored.master->key);
  effects_.emplace_back(std::move(withdraw));
}

void Attempt::after(const End& end, const Reply& reply) {
  recording_under_way_ = false;
  if (reply.error) return;
  log(end.error.blame == Blame::dependency ? Level::info : Level::warning,
      fmt::format("attempt {} ended: {}", job_.status.attempts, end.error.message));
  quit();
}

void Attempt::after(const Withdraw&, const Reply& reply) {
  if (reply.error) log(Level::warning, reply.error->message);
  quit();
}

void Attempt::quit() {
  phase_ = Phase::over;
  effects_.emplace_back(Quit{});
}

void Attempt::tell_ranks(rank::Command command) {
  effects_.emplace_back(ToRanks{job_.status.fence, std::move(command)});
}

void Attempt::log(Level level, std::string_view text) {
  effects_.emplace_back(LogLine{level, fmt::format("{}: {}", job_.status.id, text)});
}

}  // namespace backlot::attempt
