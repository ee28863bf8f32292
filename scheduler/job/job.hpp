#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheduler/base/error.hpp"
#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/features.hpp"
#include "scheduler/job/request.hpp"
#include "scheduler/job/work.hpp"

namespace backlot {

/// Milliseconds since the Unix epoch on Redis's clock, the only one that all hosts share.
using Instant = std::int64_t;

/// This host's, which is near enough for what lasts seconds.
inline Instant wall_clock() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
}

/// The right to run one attempt at a job. Every write of that attempt carries it.
struct Lease {
  std::string job;
  std::string fence;  ///< "<scheduler's term>-<attempt>-<nonce>". Counters alone would repeat if Redis lost writes.

  bool operator==(const Lease&) const = default;
};

enum class JobState {
  waiting,
  running,
  succeeded,
  failed,
  cancelled,
  // These are held: they have not ended, and need no group.
  paused,     ///< Until its client continues it.
  shooting,   ///< A sequence whose shots are being rendered.
  finishing,  ///< Its files are being made from masters.
};

/// The latents of an unfinished job, from which another attempt can go on.
struct ResumePoint {
  StoredObject object;
  int step = 0;
  std::string fingerprint;  ///< Of the model that made it.
};

/// A picture of what an unfinished job is coming to.
struct StoredPreview {
  std::string key;
  int step = 0;
};

/// How far a job's files have come.
struct Finishing {
  Instant began_at = 0;  ///< The present try.
  Instant heard_at = 0;
  int frames = 0;
};

/// How one of a sequence's shots stood when it was last looked at.
struct ShotSummary {
  JobState state = JobState::waiting;
  bool begun = false;
  Stage stage = Stage::queued;
  int percent = 0;
  std::optional<Error> error;
};

struct SequenceSummary {
  std::vector<ShotSummary> shots;
  bool begun = false;
  int percent = 0;                ///< Of the shots' work.
  std::optional<double> seconds;  ///< Until the video is published.
};

/// What an API key grants its tenant. A limit of 0 is none.
struct Allowance {
  double weight = 1;  ///< Its share of GPU-seconds, beside other tenants'.
  int max_queued = 0;
  int max_running = 0;
};

/// The part of a job that changes, with as much of its request as scheduling needs. storage/redis/scripts/ writes it.
struct JobStatus {
  std::string id;
  std::int64_t sequence = 0;  ///< Order of acceptance.
  std::string tenant;
  std::string profile;
  Priority priority = Priority::normal;
  Allowance allowance;
  Work work;
  Features needs;
  std::string session;  ///< The live session that it is a segment of, if any.
  std::string key;      ///< The id of the stored API key that submitted it, if any.
  std::string request_id;

  JobState state = JobState::waiting;
  Instant created_at = 0;
  Instant not_before = 0;  ///< The end of a retry's backoff.
  Instant ended_at = 0;
  Instant expires_at = 0;  ///< Only where a release stored one: the end of the link that it gave out.
  int attempts = 0;        ///< Begun.
  int charged = 0;         ///< Ended by a crash or a failure.
  std::set<std::string> failed_on;
  double gpu_seconds = 0;  ///< Of the attempts that have left their groups.
  Progress progress;
  std::optional<ResumePoint> resume_point;
  std::optional<StoredObject> video;
  std::optional<StoredObject> tail;    ///< Of a segment or a shot, for the next to go on from.
  std::optional<StoredObject> master;  ///< Its frames and sound, without loss. Only a shot's outlasts its job.
  std::vector<StoredObject> files;     ///< One for each of its request's formats.
  std::optional<StoredPreview> preview;
  bool continued = false;  ///< It is not to pause any more.
  Finishing finishing;
  SequenceSummary summary;
  std::vector<std::string> repeats;  ///< Its latest reruns or retakes.
  std::optional<Error> error;        ///< The latest.
  std::vector<Warning> warnings;     ///< About the finished video.

  // The latest attempt.
  std::string fence;  ///< Empty unless the job is running, or its files are being made.
  std::string group;
  int group_size = 0;
  bool on_gpu = false;  ///< False again once the last frame has left the group.
  bool preemptible = false;
  bool preempted = false;
  Instant granted_at = 0;
  Instant deadline = 0;
  Cost estimate;
  std::optional<Capabilities> model;

  bool needs_group() const { return state == JobState::waiting || state == JobState::running; }
  bool held() const { return state >= JobState::paused; }
  bool ended() const { return !needs_group() && !held(); }
  bool begun() const { return attempts > 0 || summary.begun; }
  Lease lease() const { return {id, fence}; }
};

struct Job {
  JobStatus status;
  JobRequest request;
  std::string download_token;  ///< The secret of the links to its video.
  int arrival_position = 0;    ///< Among the waiting jobs, by age, from 1. 0 if it is not waiting.
};

/// One line of a job's history.
struct JobEvent {
  int number = 0;          ///< From 1, without gaps.
  std::int64_t order = 0;  ///< Among the events of all jobs. Unlike the clock, it never steps back.
  Instant at = 0;
  /// accepted, reprioritised, granted, checkpointed, left_gpu, retried, handed_back, succeeded, failed or cancelled.
  /// A live session's video is recorded instead of granted. A job may also be paused and continued, or be rendered
  /// and then claimed and released by those who make its files. It is postponed while its key has no budget left.
  std::string type;
  int attempt = 0;
  std::string fence;
  std::string group;
  int step = 0;
  Instant not_before = 0;
  std::optional<Error> error;
  std::string note;
};

BACKLOT_DECLARE_JSON(Lease);
BACKLOT_DECLARE_JSON(JobState);
BACKLOT_DECLARE_JSON(ResumePoint);
BACKLOT_DECLARE_JSON(StoredPreview);
BACKLOT_DECLARE_JSON(SequenceSummary);
BACKLOT_DECLARE_JSON(Allowance);
BACKLOT_DECLARE_JSON(JobStatus);
BACKLOT_DECLARE_JSON(Job);
BACKLOT_DECLARE_JSON(JobEvent);

}  // namespace backlot
