#pragma once

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// A sequence and its shots at one moment.
struct SequenceView {
  Job sequence;
  std::vector<JobStatus> jobs;    ///< Of the shots that have one.
  std::set<std::string> deleted;  ///< The shots that never will, or no longer do.
  std::int64_t number = 0;        ///< Higher in a later view.

  /// Null if it has none.
  const JobStatus* job_of(const PlannedShot& shot) const;
};

/// What a view calls for.
struct SequenceStep {
  std::vector<NewJob> start;  ///< As many as there is room for are submitted.
  SequenceSummary summary;
  std::optional<Capabilities> model;  ///< What made its shots, taken together.
  std::vector<Warning> warnings;
  bool complete = false;  ///< Every shot is stored, so it can be joined.
  std::optional<Error> error;
};

/// Sequences whose shots are being rendered. Any number of processes may drive them at once. It blocks and fails as
/// JobStore does.
class SequenceStore {
public:
  explicit SequenceStore(ScriptRunner& scripts) : scripts_{scripts} {}

  /// In any state. Nothing if there is no such sequence.
  std::optional<SequenceView> view(const std::string& sequence);
  /// A few that have a shot with news, or that have not been looked at for some seconds.
  std::vector<SequenceView> due();
  /// `stale` if the sequence has moved on since the view.
  Verdict advance(const SequenceView& view, const SequenceStep& step, const QueueLimits& limits);

private:
  ScriptRunner& scripts_;
};

}  // namespace backlot
