#pragma once

#include "api/context.hpp"
#include "api/live/session_state.hpp"
#include "storage/jobs/session_store.hpp"

/// What becomes of finished segments. These block, and throw Failures.
namespace backlot::live {

struct StoredSegment {
  Job job;
  std::string file;
};

/// Nothing if it has been lost for good.
std::optional<StoredSegment> read_segment(ApiContext& api, const Shot& shot);

/// Joins the finished segments into an ordinary video, and then deletes them. It may be repeated. `keep_hold` is called
/// between segments. Returns nothing if there were none.
std::optional<Job> store_project(ApiContext& api, const SessionClaim& claim, const SessionState& state,
                                 const std::function<void()>& keep_hold);

/// For a write that found the session in other hands.
[[noreturn]] void throw_session_taken();

}  // namespace backlot::live
