#pragma once

#include "api/routes.hpp"

/// MiniMax's hosted API. A task is a job, the same as under /v1/videos, or a prompt that was written out.
namespace backlot {

// task_routes.cpp
Answer create_task(const Call& call);
Answer query_task(const Call& call);
Answer delete_task(const Call& call);
Answer refuse_regeneration(const Call& call);

// prompt_route.cpp
Answer create_prompt_task(const Call& call);

// list_route.cpp
Answer list_tasks(const Call& call);

}  // namespace backlot
