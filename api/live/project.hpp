#pragma once

#include "api/context.hpp"
#include "api/live/session_state.hpp"

namespace backlot::live {

inline constexpr const char* no_references =
    "a session's segments start from frames, so they cannot have references (Ref2VA)";

/// Reads what an init message says of its clips, and stores its images. It blocks, and throws Failures.
Workflow read_project(ApiContext& api, const ApiKey& key, const std::string& session, const SessionState& state,
                      const Json& init);

/// Whether a project with such an init message would be made just as it asks. It may block.
bool would_follow(ApiContext& api, const Json& init);

/// Throws a Failure if a message has a prompt that is too long for the project's model, or names another model.
void check_for_project(ApiContext& api, const JobRequest& project, const Json& message);

}  // namespace backlot::live
