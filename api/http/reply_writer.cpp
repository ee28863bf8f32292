#include "api/http/reply_writer.hpp"

#include <boost/beast/http/status.hpp>
#include <fmt/chrono.h>

namespace backlot::http {
namespace {

/// The status and the headers that every reply has.
std::string opening(int status, bool keep_alive) {
  const std::string_view reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
  return fmt::format("HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %T} GMT\r\nConnection: {}\r\n", status, reason,
                     fmt::gmtime(std::time(nullptr)), keep_alive ? "keep-alive" : "close");
}

}  // namespace

void ReplyWriter::turn_to(const Request& request) {
  headers_for_request_.clear();
  if (!shared_.headers_for) return;
  for (const auto& [name, value] : shared_.headers_for(request))
    headers_for_request_ += fmt::format("{}: {}\r\n", name, value);
}

awaitable<void> ReplyWriter::respond(Response& response, bool with_body, bool keep_alive) {
  constexpr int no_content = 204;
  constexpr int not_modified = 304;  // Caches would take its length for the file's.
  std::int64_t length = response.source ? response.source->length : std::ssize(response.body);
  std::string text = opening(response.status, keep_alive) + headers_for_request_;
  if (response.status != no_content && response.status != not_modified)
    text += fmt::format("Content-Length: {}\r\n", length);
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n";
  if (with_body) text += response.body;
  co_await write(text);
  if (!with_body || !response.source) co_return;

  std::vector<char> chunk(128 * 1024);
  while (length > 0) {
    const std::span<char> room = std::span{chunk}.first(std::min<std::int64_t>(length, std::ssize(chunk)));
    const std::size_t count = co_await shared_.readers.read(*response.source, room);
    if (count == 0) throw std::runtime_error{"the body ended early"};  // The client sees it cut short.
    co_await write({chunk.data(), count});
    length -= static_cast<std::int64_t>(count);
  }
}

awaitable<void> ReplyWriter::stream_events(Mailbox& mailbox, bool with_body) {
  const std::string head =
      opening(200, false) + headers_for_request_ +
      "Content-Type: text/event-stream\r\nCache-Control: no-store\r\nX-Accel-Buffering: no\r\n\r\n";
  co_await write(head);
  for (bool last = !with_body; !last && !mailbox.abandoned();) {
    co_await mailbox.wait(std::chrono::seconds{15});
    last = mailbox.last_event;
    std::string event = std::exchange(mailbox.event, {});
    // Proxies close a connection that is silent, and a client that has gone answers this with a reset.
    if (event.empty()) event = ": waiting\n\n";
    co_await write(event);
  }
}

awaitable<void> ReplyWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    stream_.expires_after(shared_.limits.stall);
    bytes.remove_prefix(co_await stream_.async_write_some(asio::buffer(bytes.data(), bytes.size()), use_awaitable));
  }
}

}  // namespace backlot::http
