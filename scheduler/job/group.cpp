#include "scheduler/job/group.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM_OR(GroupState, GroupState::failed, "loading", "ready", "busy", "failed", "draining")
BACKLOT_JSON(MemoryUse, resident, gpu_used, gpu_total)
BACKLOT_JSON(RankInfo, pid, device, gpu, memory)
BACKLOT_JSON(Restart, at, cause)
BACKLOT_JSON(GroupReport, id, host, profile, state, detail, ranks, restarts, model, features, tokenizer, profiles, room,
             input_sizes, load_ms, last_restarts, setup)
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

bool Group::has_features_for(const JobStatus& job) const { return std::ranges::includes(report.features, job.needs); }

std::optional<int> Group::max_rows_for(const std::string& profile) const {
  if (report.model && report.profile == profile) return report.model->max_rows;
  const auto found = report.room.find(profile);
  return found == report.room.end() ? std::nullopt : std::optional{found->second};
}

bool Group::has_room_for(const JobStatus& job) const {
  const std::optional<int> max_rows = max_rows_for(job.profile);
  return !max_rows || job.work.fits(*max_rows);
}

bool Group::offers(const std::string& profile) const { return std::ranges::count(report.profiles, profile) > 0; }

}  // namespace backlot
