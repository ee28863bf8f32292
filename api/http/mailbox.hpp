#pragma once

#include <boost/asio/steady_timer.hpp>

#include "api/http/shared.hpp"
#include "api/http/websocket_stream.hpp"

namespace backlot::http {

/// What other threads have said, kept on the server's thread for the connection to act on.
class Mailbox : public Exchange, public std::enable_shared_from_this<Mailbox> {
public:
  Mailbox(Shared& shared, Request request, Budget::Share body_share)
      : shared_{shared}, request_{std::move(request)}, body_share_{std::move(body_share)}, bell_{shared.io} {}

  const Request& request() const override { return request_; }
  bool abandoned() const override { return abandoned_; }
  void drop_body() override;
  void reply(Response reply) override;
  void send_event(std::string text, bool last) override;
  std::shared_ptr<WebSocket> upgrade() override;

  // The rest is for the server's thread.

  bool pending() const { return !response && !socket && event.empty() && !abandoned_; }
  void abandon();

  /// The client will send no more. It may have gone, or may be waiting for its reply.
  void end_input();
  bool input_ended() const { return input_ended_; }

  /// Until there is news, or `limit` has passed.
  awaitable<void> wait(std::chrono::milliseconds limit);

  std::optional<Response> response;
  std::shared_ptr<WebSocketStream> socket;
  std::string event;
  bool last_event = false;

private:
  void deliver(std::function<void()> change);

  Shared& shared_;
  Request request_;
  Budget::Share body_share_;
  asio::steady_timer bell_;
  std::atomic<bool> abandoned_ = false;
  bool input_ended_ = false;
  bool end_is_news_ = false;
};

}  // namespace backlot::http
