#pragma once

#include "api/context.hpp"

namespace backlot {

Failure wrong_state(const Job& job, std::string_view rule);

/// Submits a failed or cancelled job again, and answers with the new one: an ended job stays as its client saw it.
/// Each job has at most one retry. It blocks, and throws "wrong_state" for a job that cannot have one.
Job retry(const Call& call, const Job& old);

/// Whether the job is of a kind that can have a retry, and has not had it. It blocks.
bool awaits_retry(const Call& call, const Job& job);

}  // namespace backlot
