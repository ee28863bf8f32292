#include "storage/jobs/sequence_store.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(SequenceView, sequence, jobs, deleted, number)

const JobStatus* SequenceView::job_of(const PlannedShot& shot) const {
  const auto found = std::ranges::find(jobs, shot.video, &JobStatus::id);
  return shot.copy || found == jobs.end() ? nullptr : &*found;
}

std::optional<SequenceView> SequenceStore::view(const std::string& sequence) {
  const Json views = scripts_.run("look_at_sequences", {{"job", sequence}});
  return views.empty() ? std::nullopt : std::optional{views.front().get<SequenceView>()};
}

std::vector<SequenceView> SequenceStore::due() { return scripts_.run("look_at_sequences", Json::object()); }

Verdict SequenceStore::advance(const SequenceView& view, const SequenceStep& step, const QueueLimits& limits) {
  const bool changed = step.complete || step.error || Json(step.summary) != Json(view.sequence.status.summary);
  if (!changed && step.start.empty()) return Verdict::done;
  Json args{{"job", view.sequence.status.id}, {"number", view.number}, {"changed", changed},
            {"summary", step.summary},        {"model", step.model},   {"warnings", step.warnings},
            {"complete", step.complete},      {"error", step.error},   {"max_jobs", limits.max_jobs},
            {"max_bytes", limits.max_bytes},  {"start", Json::array()}};
  for (const NewJob& job : step.start) args["start"].push_back(to_accept(job, limits));
  return scripts_.run("advance_sequence", std::move(args))["verdict"];
}

}  // namespace backlot
