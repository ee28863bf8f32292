#pragma once

#include "api/context.hpp"
#include "api/live/session_state.hpp"

namespace backlot::live {

/// Reads what an init message says of its clips, and stores its image. It blocks, and throws Failures.
Project read_project(ApiContext& api, const std::string& session, const SessionState& state, const Json& init);

/// The job for the current shot.
NewJob segment_job(const std::string& session, const SessionState& state);

/// Takes the current shot's job, which has succeeded, into the project.
void add_segment(Project& project, const JobStatus& job);

}  // namespace backlot::live
