#pragma once

#include "api/context.hpp"
#include "storage/jobs/prompt_tasks.hpp"

namespace backlot {

/// A length is rounded up by less than a second, so this is the whole number that was asked for.
int duration_of(const JobRequest& request);

/// A task as MiniMax's clients see it. `video` is the job's video object.
nlohmann::json task_object(const Job& job, const nlohmann::json& video);
nlohmann::json task_object(const PromptTask& task);

}  // namespace backlot
