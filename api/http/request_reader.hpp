#pragma once

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>

#include "api/http/request_body.hpp"
#include "api/http/shared.hpp"

namespace backlot::http {

/// Reads one request, whose first bytes are in `buffer`. One that breaks the server's limits is a Failure.
class RequestReader : public std::enable_shared_from_this<RequestReader> {
public:
  RequestReader(Shared& shared, beast::tcp_stream& stream, beast::flat_buffer& buffer);

  /// All but the body.
  awaitable<Request> read_head();
  /// After that has failed: the path and the Origin, if they have arrived, so that a page can read its refusal.
  Request refused_head();
  awaitable<Content> read_body(Budget::Share& share);

  bool keep_alive() const { return parser_.get().keep_alive(); }
  bool awaits_go_ahead() const;

private:
  void interrupt_at(Clock::time_point deadline);
  bool is_overdue() const { return deadline_.expiry() <= Clock::now(); }
  void check(beast::error_code error);

  Shared& shared_;
  beast::tcp_stream& stream_;
  beast::flat_buffer& buffer_;
  beast::http::request_parser<ArrivingBody> parser_;
  const Clock::time_point began_ = Clock::now();
  asio::steady_timer deadline_{shared_.io};
};

}  // namespace backlot::http
