#pragma once

#include <boost/beast/core/tcp_stream.hpp>

#include "api/http/mailbox.hpp"

namespace backlot::http {

/// Writes a connection's replies. A client that has gone, or has stopped reading, is an exception.
class ReplyWriter {
public:
  ReplyWriter(Shared& shared, beast::tcp_stream& stream) : shared_{shared}, stream_{stream} {}

  /// What follows is the reply to this request.
  void turn_to(const Request& request);

  /// An interim reply, which any client of HTTP/1.1 must be ready for.
  awaitable<void> go_ahead() { return write("HTTP/1.1 100 Continue\r\n\r\n"); }
  awaitable<void> respond(Response& response, bool with_body, bool keep_alive);
  /// Until the last. The connection cannot be used again.
  awaitable<void> stream_events(Mailbox& mailbox, bool with_body);

private:
  awaitable<void> write(std::string_view bytes);

  Shared& shared_;
  beast::tcp_stream& stream_;
  std::string headers_for_request_;
};

}  // namespace backlot::http
