#pragma once

#include "api/live/feed.hpp"
#include "api/live/session_record.hpp"
#include "api/routes.hpp"

namespace backlot::live {

/// One owner's time with a live session. Its client's messages change the state, and advance() does whatever the state
/// calls for, so that after any failure it is enough to call that again. Everything here may block, and throws
/// Failures.
class Session {
public:
  Session(ApiContext& api, LiveClient client);
  Session(const Session&) = delete;

  /// One of these comes first. They throw a Failure that blames the request if the session cannot begin.
  void open(const Json& init);
  void resume(const Json& request);

  const std::string& id() const { return record_.claim.id; }

  /// Throws a Failure that blames the request, and then nothing has changed.
  void hear(const Json& message);
  void offer(const Piece& piece) { feed_.offer(piece); }

  /// After "segment_failed" or "session_taken" the session cannot go on.
  void advance();

  /// Makes the next advance() check that the session is still this owner's.
  void doubt() { record_.doubt(); }

  Director& director() { return director_; }
  bool can_hear() const;
  /// It has said more than can be answered before it is let in.
  bool flooded() const;
  bool timed_out() const;

  /// Stops its segment, and keeps its place for a client that may come back.
  void suspend();
  /// Leaves its segment running, for the client to find through another process.
  void hand_over();
  /// Stops its segment, stores its video and removes it.
  void finish();

private:
  void start_project(const Json& init, bool opens_session);
  void tell_status();
  bool let_in();
  void report(const ShotNews& news);
  void stop_segment();
  void store_video();
  void announce(const std::optional<Job>& video);
  void save();
  void flush();
  void send(const Json& message);

  ApiContext& api_;
  LiveClient client_;
  SessionStore sessions_;
  std::string secret_;
  SessionRecord record_;
  SessionState& state_ = record_.state;
  WorkflowRunner runner_;
  Director director_;
  Feed feed_;

  bool attached_ = true;
  bool stands_aside_ = false;  ///< No group has its profile, so it must not hold up those behind it.
  Json queue_status_;
  std::string held_up_;  ///< The job whose delay the client has been told of.
};

}  // namespace backlot::live
