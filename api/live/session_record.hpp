#pragma once

#include <chrono>

#include "api/context.hpp"
#include "api/live/session_state.hpp"

namespace backlot::live {

/// A session's state, and this process's claim to it. Everything here may block, and throws Failures.
class SessionRecord {
public:
  explicit SessionRecord(ApiContext& api) : api_{api}, sessions_{api.store.scripts()} {}
  SessionRecord(const SessionRecord&) = delete;

  SessionClaim claim;
  SessionState state;

  /// One of these comes first.
  void create(const std::string& secret);
  void adopt(const ClaimedSession& claimed);

  /// Stores the state if it has changed, and renews the claim when that is due. Throws "session_taken".
  void save(SessionNeed need);
  /// Makes the next save() check that the session is still this owner's.
  void doubt() { renew_at_ = {}; }
  /// Keeps it for its client to come back to, and for no longer.
  void release();

  /// `save` is how the runner saves this record.
  WorkflowRunner runner(std::function<void()> save);

private:
  ApiContext& api_;
  SessionStore sessions_;
  std::string saved_;
  std::chrono::steady_clock::time_point renew_at_;
};

/// Takes a session that nobody has come back for, stops its segment, stores its video and removes it.
/// False if there is no such session.
bool finish_a_lapsed_session(ApiContext& api);

/// How long a session stays its owner's without a renewal.
std::chrono::milliseconds session_hold(const ApiContext& api);

}  // namespace backlot::live
