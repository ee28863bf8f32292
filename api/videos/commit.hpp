#pragma once

#include "api/context.hpp"

namespace backlot {

/// Makes the jobs exist, and answers with the first, or with the earlier one of its idempotency key. `written` are the
/// objects that were stored for it alone, which are removed if it is certain that no job came of it. Throws a Failure
/// for a refusal.
Job commit_jobs(ApiContext& api, std::span<const NewJob> jobs, const std::vector<std::string>& written);

/// Throws what commit_jobs() would now refuse `count` such jobs with, before something costly is done for them. Answers
/// with the earlier job of the idempotency key, if there is one.
std::optional<Job> rehearse_commit(ApiContext& api, const NewJob& job, std::size_t count = 1);

/// Throws if the verdict is one by which a submit is refused. `count` jobs were to wait.
void refuse_unless_accepted(Verdict verdict, const Allowance& allowance, std::size_t count = 1);

[[noreturn]] void refuse_reused_key();

}  // namespace backlot
