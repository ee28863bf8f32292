#include "api/http/connection.hpp"

#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "api/http/mailbox.hpp"
#include "api/http/reply_writer.hpp"
#include "api/http/request_reader.hpp"

namespace backlot::http {
namespace {

using asio::ip::tcp;
using Standing = ConnectionTable::Standing;
using namespace std::chrono_literals;

/// A reply that a stopping server waits for.
class UnderWay {
public:
  explicit UnderWay(Shared& shared) : count_{shared.replies_under_way} { ++count_; }
  UnderWay(const UnderWay&) = delete;
  ~UnderWay() { --count_; }

private:
  std::atomic<int>& count_;
};

/// What a connection holds of the server. A WebSocket takes it over.
struct Holdings {
  Holdings(Shared& shared, std::function<void()> close) : seat{shared.connections, std::move(close)} {}

  void end_request() {
    under_way.reset();
    request.reset();
    seat.become(Standing::waiting);
  }

  ConnectionTable::Seat seat;
  std::optional<Budget::Share> request;
  std::optional<UnderWay> under_way;
};

int status_of_refusal(const Error& error) {
  static constexpr std::pair<ErrorCode, int> statuses[]{{errc::invalid_http, 400},
                                                        {errc::request_timeout, 408},
                                                        {errc::request_too_large, 413},
                                                        {errc::headers_too_large, 431}};
  const auto* const known = std::ranges::find(statuses, error.code, &std::pair<ErrorCode, int>::first);
  if (known != std::end(statuses)) return known->second;
  return error.blame == Blame::dependency ? 503 : 500;
}

class Connection : public std::enable_shared_from_this<Connection> {
public:
  Connection(Shared& shared, tcp::socket socket)
      : shared_{shared}, stream_{std::move(socket)}, holdings_{std::make_shared<Holdings>(shared, [this] {
          stream_.close();
        })} {}

  /// Any error of the socket ends the coroutine, and with it the connection.
  static awaitable<void> serve(std::shared_ptr<Connection> self) {  // NOLINT(performance-unnecessary-value-param)
    while (true) {
      const std::shared_ptr<Mailbox> mailbox = co_await self->read_request();
      co_await self->answer(mailbox);
      if (!self->keep_alive_) co_return;
      self->holdings_->end_request();
    }
  }

private:
  awaitable<std::shared_ptr<Mailbox>> read_request() {
    if (buffer_.size() == 0) {
      buffer_.shrink_to_fit();
      stream_.expires_after(shared_.limits.idle);
      buffer_.commit(co_await stream_.async_read_some(buffer_.prepare(4096), use_awaitable));
      holdings_->seat.become(Standing::waiting);
    }
    Error refusal;
    with_body_ = true;
    try {
      const auto reader = std::make_shared<RequestReader>(shared_, stream_, buffer_);
      Request request = co_await read_head(*reader);
      with_body_ = request.method != "HEAD";
      keep_alive_ = reader->keep_alive();
      const std::string tenant = shared_.tenant_of(request);
      admit(tenant);
      if (reader->awaits_go_ahead()) co_await writer_.go_ahead();
      Budget::Share body_share{shared_.body_bytes, tenant};
      request.body = co_await reader->read_body(body_share);
      co_return std::make_shared<Mailbox>(shared_, std::move(request), std::move(body_share));
    } catch (const Failure& failure) {
      refusal = failure.error();
    }
    co_await refuse(refusal);
    co_return nullptr;
  }

  awaitable<Request> read_head(RequestReader& reader) {
    try {
      Request request = co_await reader.read_head();
      writer_.turn_to(request);
      co_return request;
    } catch (const Failure&) {
      writer_.turn_to(reader.refused_head());
      throw;
    }
  }

  void admit(const std::string& tenant) {
    if (!tenant.empty() && !holdings_->request.emplace(shared_.requests, tenant).resize(1)) {
      throw Failure{Blame::dependency, errc::server_busy,
                    "Your requests already hold their share of this server's connections. Try again."};
    }
    holdings_->seat.become(tenant.empty() ? Standing::keyless : Standing::kept);
  }

  /// It ends only by throwing.
  awaitable<void> refuse(const Error& error) {
    holdings_->end_request();
    Response response = error_response(status_of_refusal(error), error);
    co_await writer_.respond(response, with_body_, false);
    // Closing with unread input would reset the connection, and the client would never see the refusal.
    stream_.socket().shutdown(tcp::socket::shutdown_send);
    stream_.expires_after(5s);
    while (true) co_await stream_.async_read_some(buffer_.prepare(64 * 1024), use_awaitable);
  }

  awaitable<void> answer(const std::shared_ptr<Mailbox>& mailbox) {
    holdings_->under_way.emplace(shared_);
    const auto began = Clock::now();
    shared_.handler(mailbox);
    watch_for_close(mailbox);
    co_await await_answer(*mailbox);
    note_reply(*mailbox, began);

    beast::error_code closed;
    if (mailbox->response || mailbox->socket) std::ignore = stream_.socket().cancel(closed);
    if (mailbox->response) co_return co_await writer_.respond(*mailbox->response, with_body_, keep_alive_);
    keep_alive_ = false;
    if (mailbox->socket) {
      holdings_->seat.become(Standing::kept);
      mailbox->socket->start(stream_.release_socket(), mailbox->request(), std::move(holdings_));
      co_return;
    }
    try {
      if (!mailbox->abandoned()) co_await writer_.stream_events(*mailbox, with_body_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is abandoned either way.
    }
    mailbox->abandon();
    stream_.close();
  }

  /// A client that has only shut its sending side looks like one that has gone, until something is written to it.
  awaitable<void> await_answer(Mailbox& mailbox) {
    while (mailbox.pending() && !mailbox.input_ended()) co_await mailbox.wait(1h);
    co_await mailbox.wait(250ms);
    if (mailbox.pending() && mailbox.request().version == 10) mailbox.abandon();  // It knows no interim replies.
    try {
      if (mailbox.pending()) co_await writer_.go_ahead();
    } catch (const std::exception&) {
      mailbox.abandon();
    }
    while (mailbox.pending()) co_await mailbox.wait(1h);
  }

  void watch_for_close(const std::shared_ptr<Mailbox>& mailbox) {
    stream_.socket().async_wait(tcp::socket::wait_read, [self = shared_from_this(), mailbox](beast::error_code error) {
      tcp::socket& socket = self->stream_.socket();
      if (error || mailbox->response || mailbox->socket) return;
      char byte = 0;
      const ssize_t count = ::recv(socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
      if (count < 0) return errno == EAGAIN ? self->watch_for_close(mailbox) : mailbox->abandon();
      if (count > 0) return;  // The next request.
      mailbox->end_input();
      socket.async_wait(tcp::socket::wait_error, [mailbox](beast::error_code cancelled) {
        if (!cancelled) mailbox->abandon();
      });
    });
  }

  void note_reply(Mailbox& mailbox, Clock::time_point began) {
    constexpr int client_left = 499;  // As nginx logs it.
    int status = mailbox.event.empty() ? client_left : 200;
    if (mailbox.socket) status = 101;
    if (mailbox.response) status = mailbox.response->status;
    if (shared_.observer) shared_.observer(mailbox.request(), status, Clock::now() - began);
    if (!mailbox.response) return;
    auto& headers = mailbox.response->headers;
    const bool has_id = std::ranges::any_of(headers, [](const auto& header) { return header.first == "X-Request-Id"; });
    if (!has_id) headers.emplace_back("X-Request-Id", mailbox.request().id);
  }

  Shared& shared_;
  beast::tcp_stream stream_;
  beast::flat_buffer buffer_;
  ReplyWriter writer_{shared_, stream_};
  std::shared_ptr<Holdings> holdings_;
  bool keep_alive_ = false;
  bool with_body_ = true;
};

}  // namespace

void serve_connection(Shared& shared, tcp::socket socket) {
  asio::co_spawn(shared.io, Connection::serve(std::make_shared<Connection>(shared, std::move(socket))), asio::detached);
}

}  // namespace backlot::http
