#pragma once

#include <variant>
#include <vector>

#include "actors/worker/attempt_calls.hpp"
#include "actors/worker/progress_tracker.hpp"

namespace backlot::attempt {

struct Start {};
struct Answered {
  Call call;
  Reply reply;
};
/// A chunk has gone from the ranks to the sink.
struct FramesDecoded {
  int count = 0;
};
struct SinkGone {};

using Event =
    std::variant<Start, Tick, StopBy, RenewNow, Answered, rank::StepFinished, rank::ResumePointMade, rank::Preview,
                 FramesDecoded, LeftGroup, rank::ChunkEncoded, SinkStored, SinkFailed, SinkGone>;

struct DismissSink {};

/// A Call is answered by an Answered, even if it fails.
using Effect = std::variant<Call, ToRanks, StoreTrouble, DismissSink, LogLine, Quit>;
using Effects = std::vector<Effect>;

enum class Phase {
  fetching,     ///< Its inputs and its resume point. It has the group.
  rendering,    ///< The ranks have it.
  writing,      ///< It has left the group, and waits for its sink or for its last resume point.
  recording,    ///< Its end, again and again until Redis answers.
  withdrawing,  ///< A video that came too late.
  over,
};

const char* name_of(Phase phase);

/// One attempt at a job: it keeps the lease, saves the resume points and previews, and records how it went.
/// It is a value with no I/O and no clock. An actor drives it, and so does the simulator.
class Attempt {
public:
  /// `leased_at` is when the call that brought the job was sent.
  Attempt(Job job, WorkerSettings settings, Clock::time_point leased_at, int fleet_size = 1);

  Effects on(const Event& event, Clock::time_point now);

  Phase phase() const { return phase_; }
  const Job& job() const { return job_; }
  const Progress& progress() const { return tracker_.progress(); }

private:
  struct Renewals {
    Clock::time_point last_sent;
    Clock::time_point last_granted;  ///< When the last one that succeeded was sent.
    int serial = 0;
    bool under_way = false;
    bool news = false;  ///< There is progress that Redis does not have.
  };

  struct ResumePoints {
    std::optional<rank::ResumePointMade> unsaved;  ///< If the store is slow, a newer one takes its place.
    std::string saved_key;
    bool under_way = false;
    bool failing = false;
  };

  struct Previews {
    std::optional<rank::Preview> latest;
    bool watched = false;
    bool unsaved = false;
    bool under_way = false;
  };
  /// The ranks have stopped where the request asked them to.
  struct Paused {
    rank::ResumePointMade made;
  };

  void handle(const Start&);
  void handle(const Tick&);
  void handle(const StopBy& stop_by);
  void handle(const RenewNow&);
  void handle(const Answered& answered);
  void handle(const rank::StepFinished& finished);
  void handle(const rank::ResumePointMade& made);
  void handle(const rank::Preview& preview);
  void handle(const FramesDecoded& decoded);
  void handle(const LeftGroup& left);
  void handle(const rank::ChunkEncoded&);
  void handle(const SinkStored& stored);
  void handle(const SinkFailed& failed);
  void handle(const SinkGone&);

  void after(const Fetch& fetch, const Reply& reply);
  void after(const Renew&, const Reply& reply);
  void after(const SaveResumePoint& save, const Reply& reply);
  void after(const SavePreview&, const Reply& reply);
  void after(const Pause& pause, const Reply& reply);
  void after(const Publish& publish, const Reply& reply);
  void after(const End& end, const Reply& reply);
  void after(const Withdraw&, const Reply& reply);

  void render(const Reply& fetched, int from_step);
  void renew();
  void heed(Verdict verdict);
  void save_resume_point();
  SaveResumePoint saving_of(rank::ResumePointMade made) const;
  void save_preview();
  SavePreview saving_of_preview() const;
  /// 0 if it is not to pause.
  int pause_step() const { return job_.status.continued ? 0 : job_.request.pause_after_step; }
  bool pauses_at(int step) const { return pause_step() > 0 && step >= pause_step(); }

  void stop_unless_decoding(const Error& reason);
  void stop_ranks(const Error& reason);
  void fail(const Error& error);
  void fail_if_frames_are_missing();
  void finish_writing();
  void record();
  void quit();

  void tell_ranks(rank::Command command);
  void log(logging::Level level, std::string_view text);

  Job job_;
  WorkerSettings settings_;
  Phase phase_ = Phase::fetching;
  ProgressTracker tracker_;
  Stage stage_ = Stage::queued;  ///< As of the last tick.
  Clock::time_point stage_began_at_;
  int fleet_size_;
  Renewals renewals_;
  ResumePoints resume_points_;
  Previews previews_;

  bool sink_runs_ = true;
  int chunks_with_sink_ = 0;
  std::optional<Clock::time_point> stop_deadline_;
  Clock::time_point writing_deadline_;
  std::optional<Error> stop_reason_;  ///< Why the ranks were told to stop.
  std::variant<std::monostate, SinkStored, Paused, Error> result_;
  bool recording_under_way_ = false;

  // Of the event in hand.
  Clock::time_point now_;
  Effects effects_;
};

}  // namespace backlot::attempt
