#pragma once

#include "api/context.hpp"

namespace backlot {

/// Makes the job exist, and answers with it, or with the earlier one of its idempotency key. `written` are the objects
/// that were stored for it, which are removed if it is certain that no job came of it. Throws a Failure for a refusal.
Job commit_job(ApiContext& api, const NewJob& job, const std::vector<std::string>& written);

[[noreturn]] void refuse_reused_key();

}  // namespace backlot
