#include "scheduler/job/job.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(Stage, "queued", "preparing", "denoising", "decoding", "finalizing", "done")
BACKLOT_JSON(Work, rows, steps, frames)
BACKLOT_JSON(Cost, step, decode, finalize, guessed)
BACKLOT_JSON(Progress, stage, step, frames, measured)

BACKLOT_JSON(Lease, job, fence)
BACKLOT_JSON_ENUM(JobState, "waiting", "running", "succeeded", "failed", "cancelled")
BACKLOT_JSON(StoredObject, key, bytes, sha256)
BACKLOT_JSON(ResumePoint, object, step, fingerprint)
BACKLOT_JSON(Allowance, weight, max_queued, max_running)

#define JOB_STATUS_FIELDS                                                                                      \
  id, sequence, tenant, profile, priority, allowance, work, session, state, created_at, not_before, ended_at,  \
      expires_at, attempts, charged, failed_on, gpu_seconds, progress, video, last_frame, error, fence, group, \
      group_size, on_gpu, preemptible, preempted, granted_at, deadline, estimate, model, key, request_id, warnings

// A record calls its resume point "checkpoint".
void to_json(Json& to, const JobStatus& from) {
  BACKLOT_WRITE_FIELDS(JOB_STATUS_FIELDS)
  write_field(to, "checkpoint", from.resume_point);
}

void from_json(const Json& from, JobStatus& to) {
  BACKLOT_READ_FIELDS(JOB_STATUS_FIELDS)
  read_field(from, "checkpoint", to.resume_point);
}

BACKLOT_JSON(Job, status, request, download_token, arrival_position)
BACKLOT_JSON(JobEvent, number, order, at, type, attempt, fence, group, step, not_before, error, note)

BACKLOT_JSON_ENUM(GroupState, "loading", "ready", "busy", "failed", "draining")
BACKLOT_JSON(MemoryUse, resident, gpu_used, gpu_total)
BACKLOT_JSON(RankInfo, pid, device, gpu, memory)
BACKLOT_JSON(Restart, at, cause)
BACKLOT_JSON(GroupReport, id, host, profile, state, detail, ranks, restarts, model, tokenizer, profiles, load_ms,
             last_restarts, setup)
BACKLOT_JSON(Group, report, deadline, quarantined_until, lease, ordered, loaded_at, drained, expected_weights)

bool Group::serving(Instant now) const {
  const bool loaded = report.state == GroupState::ready || report.state == GroupState::busy;
  return loaded && profile() == report.profile && alive(now) && now >= quarantined_until && !drained &&
         expected_weights.empty();
}

bool Group::loading(Instant now) const {
  const bool willing = report.state != GroupState::failed && report.state != GroupState::draining;
  return willing && !drained && expected_weights.empty() && !serving(now) && alive(now) && now >= quarantined_until;
}

std::string Group::trouble() const {
  if (expected_weights.empty() || !report.model) return report.detail;
  return fmt::format(
      "it has other weights ({}, {}, fingerprint {}) than the profile {} is served with ({}), so it gets no jobs; "
      "correct its --model, --adapter and --precision, or, if they are meant to replace those, run `backlot admin "
      "groups roll-out {}`",
      report.model->weights, report.model->precision, report.model->fingerprint, report.profile, expected_weights,
      report.id);
}

bool Group::offers(const std::string& profile) const { return std::ranges::count(report.profiles, profile) > 0; }

}  // namespace backlot
