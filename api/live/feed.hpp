#pragma once

#include "api/context.hpp"
#include "api/http/websocket.hpp"
#include "api/live/session_state.hpp"

namespace backlot::live {

/// How much of a session's media a client has.
struct Cursor {
  int segments = 0;  ///< Complete.
  int pieces = 0;    ///< Of the next.
};

/// Sends each piece of each segment once and in order: as a worker relays it, or else from the stored segment.
class Feed {
public:
  Feed(ApiContext& api, const SessionState& state, const Director& director, http::WebSocket& socket)
      : api_{api}, state_{state}, director_{director}, socket_{socket} {}

  /// For a client that is back. It is also told again of each segment that it has nothing of.
  void rewind(Cursor cursor);

  /// A piece that is not the next is dropped.
  void offer(const Piece& piece);

  /// Notes that the latest shot's file has this size, now that it is finished.
  void expect(std::int64_t bytes) { whole_ = bytes == bytes_sent_; }

  /// Sends what is missing of the finished segments. False if the client is too far behind for more. It may block.
  bool catch_up();

  bool congested() const;

private:
  void announce(const Segment& segment);
  void send_piece(const Shot& shot, std::string_view bytes);
  Json about(const char* type) const;

  ApiContext& api_;
  const SessionState& state_;
  const Director& director_;
  http::WebSocket& socket_;
  Cursor cursor_;
  std::int64_t bytes_sent_ = 0;  ///< Of the segment at the cursor.
  bool whole_ = false;
  bool recapping_ = false;
};

}  // namespace backlot::live
