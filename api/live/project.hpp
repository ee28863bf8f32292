#pragma once

#include "api/context.hpp"
#include "api/live/session_state.hpp"

namespace backlot::live {

/// Reads what an init message says of its clips, and stores its image. It blocks, and throws Failures.
Workflow read_project(ApiContext& api, const ApiKey& key, const std::string& session, const SessionState& state,
                      const Json& init);

/// Throws a Failure if a message has a prompt that is too long for the project's model, or names another model.
void check_for_project(ApiContext& api, const JobRequest& project, const Json& message);

}  // namespace backlot::live
