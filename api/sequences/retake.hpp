#pragma once

#include "api/routes.hpp"
#include "api/sequences/planner.hpp"

/// These block, and throw Failures.
namespace backlot {

/// Throws unless the caller has such a sequence.
SequenceView own_sequence(const Call& call, const std::string& id);

/// Has the plan's prompts enhanced, makes the sequence exist, and submits its first shots. Answers with it, or with
/// that of its idempotency key.
Job commit_sequence(const Call& call, SequencePlanner& planner, NewJob job);

/// A new sequence like the one that the call names, with what its body changes.
Answer retake(const Call& call);

/// Submits a sequence with the shots of its request's `origin`, of which it renders only those that have no video.
Job complete_anew(const Call& call, NewJob job);

}  // namespace backlot
