#include "api/http/mailbox.hpp"

#include <boost/asio/post.hpp>

namespace backlot::http {

void Mailbox::drop_body() {
  request_.body = {};
  body_share_.resize(0);
}

void Mailbox::reply(Response reply) {
  deliver([this, reply = std::move(reply)]() mutable { response = std::move(reply); });
}

void Mailbox::send_event(std::string text, bool last) {
  deliver([this, text = std::move(text), last]() mutable {
    event = std::move(text);
    last_event = last;
  });
}

std::shared_ptr<WebSocket> Mailbox::upgrade() {
  auto made = WebSocketStream::make(shared_.io, shared_.limits);
  deliver([this, made] {
    if (abandoned_) return made->start(asio::ip::tcp::socket{shared_.io}, request_, nullptr);  // To report its end.
    socket = made;
  });
  return made;
}

void Mailbox::abandon() {
  abandoned_ = true;
  bell_.cancel();
}

void Mailbox::end_input() {
  input_ended_ = end_is_news_ = true;
  bell_.cancel();
}

awaitable<void> Mailbox::wait(std::chrono::milliseconds limit) {
  if (pending() && !end_is_news_) {
    bell_.expires_after(limit);
    co_await bell_.async_wait(without_throwing);
  }
  end_is_news_ = false;
}

void Mailbox::deliver(std::function<void()> change) {
  asio::post(bell_.get_executor(), [self = shared_from_this(), change = std::move(change)] {
    change();
    self->bell_.cancel();
  });
}

}  // namespace backlot::http
