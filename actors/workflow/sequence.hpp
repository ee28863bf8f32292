#pragma once

#include "storage/jobs/sequence_store.hpp"

namespace backlot {

/// Seconds until a waiting job should have its video, if that is known.
using QueueEstimate = std::function<std::optional<double>(const JobStatus&)>;

/// The job of one of a sequence's shots. One that awaits its first frame needs `before`, the shot that it follows.
NewJob shot_job(const Job& sequence, const PlannedShot& shot, const JobStatus* before);

/// What a sequence calls for next. It has no I/O and no memory, so any process may ask, as often as it likes.
///
/// A shot starts as soon as it has its first frame. One that fails takes with it only those that continue from it, and
/// the sequence fails once the others have ended, so that a retake finds them done.
SequenceStep next_step(const SequenceView& view, const QueueEstimate& estimate);

}  // namespace backlot
