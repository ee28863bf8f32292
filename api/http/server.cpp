// Beast is slow to compile, so only this file and websocket_stream.cpp include it.

#include "api/http/server.hpp"

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <fmt/core.h>

#include "api/http/request_body.hpp"
#include "api/http/websocket_stream.hpp"

namespace backlot::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto without_throwing = asio::as_tuple(use_awaitable);

struct Shared {
  ServerLimits limits;
  Server::Handler handler;
  Server::Observer observer;
  std::atomic<int> replies_under_way = 0;
  std::atomic<std::int64_t> body_bytes = 0;
  int connections = 0;
  asio::io_context io{1};
  asio::thread_pool readers{4};  ///< For BodySource::read.
  asio::thread_pool writers{2};  ///< For large bodies, so that a slow disk holds up no other request.
};

/// Counts itself in for as long as it lives.
template <class Counter>
class Counted {
public:
  explicit Counted(Counter& counter) : counter_{counter} { ++counter_; }
  Counted(const Counted&) = delete;
  ~Counted() { --counter_; }

private:
  Counter& counter_;
};

/// What other threads have said, kept on the server's thread for the connection to act on.
class Mailbox : public Exchange, public std::enable_shared_from_this<Mailbox> {
public:
  Mailbox(Shared& shared, Request request, BodyShare share)
      : shared_{shared}, request_{std::move(request)}, share_{std::move(share)}, bell_{shared.io} {}

  const Request& request() const override { return request_; }
  bool abandoned() const override { return abandoned_; }

  void drop_body() override {
    request_.body = {};
    share_.resize(0);
  }

  void reply(Response reply) override {
    deliver([this, reply = std::move(reply)]() mutable { response = std::move(reply); });
  }
  void send_event(std::string text, bool last) override {
    deliver([this, text = std::move(text), last]() mutable {
      event = std::move(text);
      last_event = last;
    });
  }

  std::shared_ptr<WebSocket> upgrade() override {
    auto made = WebSocketStream::make(shared_.io, shared_.limits);
    deliver([this, made] {
      if (abandoned_) return made->start(tcp::socket{shared_.io}, request_, nullptr);  // For it to report its end.
      socket = made;
    });
    return made;
  }

  bool answered() const { return response || socket || !event.empty(); }

  void abandon() {
    abandoned_ = true;
    bell_.cancel();
  }

  /// Until there is news, or `limit` has passed.
  awaitable<void> wait(std::chrono::seconds limit) {
    if (answered() || abandoned_) co_return;
    bell_.expires_after(limit);
    co_await bell_.async_wait(without_throwing);
  }

  std::optional<Response> response;
  std::shared_ptr<WebSocketStream> socket;
  std::string event;
  bool last_event = false;

private:
  void deliver(std::function<void()> change) {
    asio::post(bell_.get_executor(), [self = shared_from_this(), change = std::move(change)] {
      change();
      self->bell_.cancel();
    });
  }

  Shared& shared_;
  Request request_;
  BodyShare share_;
  asio::steady_timer bell_;
  std::atomic<bool> abandoned_ = false;
};

std::string request_id(std::string_view offered) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '-' || letter == '_'; };
  if (!offered.empty() && offered.size() <= 64 && std::ranges::all_of(offered, plain)) return std::string{offered};
  thread_local std::mt19937_64 random{std::uint64_t{std::random_device{}()} << 32 | std::random_device{}()};
  return fmt::format("req_{:016x}", random());
}

bool is_loopback(const asio::ip::address& address) {
  const bool mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback() : address.is_loopback();
}

Request converted(const beast::http::request_header<>& message, Content body, bool from_loopback) {
  const std::string_view target = message.target();
  const std::size_t question = std::min(target.find('?'), target.size());
  Request request{.method = std::string{message.method_string()},
                  .path = std::string{target.substr(0, question)},
                  .query = std::string{target.substr(std::min(question + 1, target.size()))},
                  .body = std::move(body),
                  .version = static_cast<int>(message.version()),
                  .from_loopback = from_loopback};
  for (const auto& field : message) {
    std::string name{field.name_string()};
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    std::string& value = request.headers[name];
    value.append(value.empty() ? "" : ", ").append(field.value());
  }
  request.id = request_id(request.header("x-request-id"));
  return request;
}

class Connection : public std::enable_shared_from_this<Connection> {
public:
  Connection(Shared& shared, tcp::socket socket)
      : shared_{shared}, stream_{std::move(socket)}, counted_{shared.connections} {
    beast::error_code gone;
    const tcp::endpoint peer = stream_.socket().remote_endpoint(gone);
    from_loopback_ = !gone && is_loopback(peer.address());
  }

  /// Any error of the socket ends the coroutine, and with it the connection.
  static awaitable<void> serve(std::shared_ptr<Connection> self) {  // NOLINT(performance-unnecessary-value-param)
    if (const int limit = self->shared_.limits.connections; self->shared_.connections > limit) {
      const Error crowded{Blame::dependency, errc::server_busy,
                          fmt::format("This server takes {} connections at once.", limit)};
      co_await self->refuse(crowded);
    }
    do {
      const std::shared_ptr<Mailbox> mailbox = co_await self->read_request();
      if (!mailbox) co_return;
      co_await self->answer(mailbox);
    } while (self->keep_alive_);
  }

private:
  using Parser = beast::http::request_parser<ArrivingBody>;

  /// Null if it has been refused.
  awaitable<std::shared_ptr<Mailbox>> read_request() {
    if (buffer_.size() == 0) {
      stream_.expires_after(shared_.limits.idle);
      buffer_.commit(co_await stream_.async_read_some(buffer_.prepare(4096), use_awaitable));
    }
    Error refusal;
    try {
      Parser parser;
      BodyShare share{shared_.limits, shared_.body_bytes};
      Spool body;
      co_await read_message(parser, share, body);
      keep_alive_ = parser.get().keep_alive();
      co_return std::make_shared<Mailbox>(shared_, converted(parser.get(), std::move(body).finish(), from_loopback_),
                                          std::move(share));
    } catch (const Failure& failure) {
      refusal = failure.error();
    }
    co_await refuse(refusal);
    co_return nullptr;
  }

  awaitable<void> read_message(Parser& parser, BodyShare& share, Spool& body) {
    const ServerLimits& limits = shared_.limits;
    parser.header_limit(limits.header_bytes);
    parser.body_limit(limits.body_bytes);
    stream_.expires_never();  // The stream's own deadline would close the socket before the client could be told.
    const auto began = Clock::now();
    interrupt_reading_at(began + limits.headers);
    const auto [header_error, header_size] =
        co_await beast::http::async_read_header(stream_, buffer_, parser, without_throwing);
    check_read(header_error);
    if (parser.is_done()) co_return;

    if (beast::iequals(parser.get()["Expect"], "100-continue")) co_await write("HTTP/1.1 100 Continue\r\n\r\n");
    stream_.expires_never();
    buffer_.reserve(64 * 1024);  // Beast reads as much as the buffer has room for.
    while (!parser.is_done()) {
      const std::chrono::seconds earned{body.size() / limits.slowest_body_bytes_per_second};
      interrupt_reading_at(std::min(Clock::now(), began + earned) + limits.stall);
      const auto [error, count] = co_await beast::http::async_read_some(stream_, buffer_, parser, without_throwing);
      check_read(error);
      const std::string arrived = std::exchange(parser.get().body(), {});
      const std::int64_t size = body.size() + std::ssize(arrived);
      if (!share.resize(size))
        throw Failure{Blame::dependency, errc::server_busy, "Too many large uploads are under way. Try again."};
      if (std::cmp_less(size, Spool::block_bytes)) {
        body.add(arrived);
      } else {
        co_await asio::co_spawn(shared_.writers, add_to(body, arrived), use_awaitable);
      }
    }
  }

  static awaitable<void> add_to(Spool& body, std::string_view arrived) { co_return body.add(arrived); }

  void interrupt_reading_at(Clock::time_point deadline) {
    read_deadline_.expires_at(deadline);
    read_deadline_.async_wait([self = shared_from_this()](beast::error_code cancelled) {
      // Unlike a cancellation, this also ends a read that is between two of its system calls.
      if (!cancelled && self->read_is_overdue()) ::shutdown(self->stream_.socket().native_handle(), SHUT_RD);
    });
  }

  bool read_is_overdue() const { return read_deadline_.expiry() <= Clock::now(); }

  void check_read(beast::error_code error) {
    const bool overdue = read_is_overdue();
    read_deadline_.expires_at(Clock::time_point::max());
    const ServerLimits& limits = shared_.limits;
    if (overdue) throw Failure{Blame::request, errc::request_timeout, "The request was arriving too slowly."};
    if (error == beast::http::error::body_limit) {
      throw Failure{Blame::request, errc::request_too_large,
                    fmt::format("A request's body may have at most {} MiB.", limits.body_bytes >> 20)};
    }
    if (error == beast::http::error::header_limit) {
      throw Failure{Blame::request, errc::headers_too_large,
                    fmt::format("A request's headers may have at most {} KiB.", limits.header_bytes >> 10)};
    }
    if (error)
      throw Failure{Blame::request, errc::invalid_http,
                    fmt::format("This is not plain HTTP/1.1 ({}).", error.message())};
  }

  awaitable<void> refuse(const Error& error) {
    static constexpr std::pair<ErrorCode, int> statuses[]{
        {errc::invalid_http, 400},      {errc::request_timeout, 408}, {errc::request_too_large, 413},
        {errc::headers_too_large, 431}, {errc::server_busy, 503},     {errc::no_temporary_folder, 503}};
    keep_alive_ = false;
    const auto* const known = std::ranges::find(statuses, error.code, &std::pair<ErrorCode, int>::first);
    Response response = error_response(known == std::end(statuses) ? 500 : known->second, error);
    co_await write_response(response, true);
    // Closing with unread input would reset the connection, and the client would never see the refusal.
    stream_.socket().shutdown(tcp::socket::shutdown_send);
    stream_.expires_after(5s);
    while (true) co_await stream_.async_read_some(buffer_.prepare(64 * 1024), use_awaitable);
  }

  awaitable<void> answer(const std::shared_ptr<Mailbox>& mailbox) {
    const Counted under_way{shared_.replies_under_way};
    const auto began = Clock::now();
    shared_.handler(mailbox);
    watch_for_close(mailbox);
    while (!mailbox->answered() && !mailbox->abandoned()) co_await mailbox->wait(1h);
    note_reply(*mailbox, began);

    if (mailbox->response) {
      stream_.socket().cancel();
      co_await write_response(*mailbox->response, mailbox->request().method != "HEAD");
      co_return;
    }
    keep_alive_ = false;
    if (mailbox->socket) {
      stream_.socket().cancel();
      mailbox->socket->start(stream_.release_socket(), mailbox->request(),
                             std::make_shared<Counted<std::atomic<int>>>(shared_.replies_under_way));
      co_return;
    }
    try {
      if (!mailbox->abandoned()) co_await write_events(*mailbox);
    } catch (const std::exception&) {
      mailbox->abandon();
    }
    stream_.close();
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

  void watch_for_close(const std::shared_ptr<Mailbox>& mailbox) {
    stream_.socket().async_wait(tcp::socket::wait_read, [self = shared_from_this(), mailbox](beast::error_code error) {
      char byte = 0;
      if (error) return;
      const ssize_t count = ::recv(self->stream_.socket().native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
      if (count < 0 && errno == EAGAIN) return self->watch_for_close(mailbox);
      if (count <= 0) mailbox->abandon();
    });
  }

  awaitable<void> write_events(Mailbox& mailbox) {
    co_await write(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\n"
        "X-Accel-Buffering: no\r\nConnection: close\r\n\r\n");
    for (bool last = false; !last && !mailbox.abandoned();) {
      co_await mailbox.wait(15s);
      last = mailbox.last_event;
      std::string event = std::exchange(mailbox.event, {});
      if (event.empty()) event = ": waiting\n\n";  // Proxies close a connection that is silent.
      co_await write(event);
    }
  }

  awaitable<void> write_response(Response& response, bool with_body) {
    const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(response.status));
    std::int64_t length = response.source ? response.source->length : std::ssize(response.body);
    std::string text = fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: {}\r\n", response.status,
                                   std::string_view{reason}, length, keep_alive_ ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
    text += "\r\n";
    if (with_body) text += response.body;
    co_await write(text);
    if (!with_body || !response.source) co_return;

    std::vector<char> chunk(128 * 1024);
    while (length > 0) {
      const std::span<char> room = std::span{chunk}.first(std::min<std::int64_t>(length, std::ssize(chunk)));
      const std::size_t count =
          co_await asio::co_spawn(shared_.readers, read_into(*response.source, room), use_awaitable);
      if (count == 0) throw std::runtime_error{"the body ended early"};  // The client sees it cut short.
      co_await write({chunk.data(), count});
      length -= static_cast<std::int64_t>(count);
    }
  }

  static awaitable<std::size_t> read_into(BodySource& source, std::span<char> room) { co_return source.read(room); }

  awaitable<void> write(std::string_view bytes) {
    while (!bytes.empty()) {
      stream_.expires_after(shared_.limits.stall);
      bytes.remove_prefix(co_await stream_.async_write_some(asio::buffer(bytes.data(), bytes.size()), use_awaitable));
    }
  }

  Shared& shared_;
  beast::tcp_stream stream_;
  asio::steady_timer read_deadline_{shared_.io};
  beast::flat_buffer buffer_;
  Counted<int> counted_;
  bool from_loopback_ = false;
  bool keep_alive_ = false;
};

awaitable<void> accept_connections(Shared& shared, tcp::acceptor& acceptor) {
  asio::steady_timer pause{shared.io};
  while (acceptor.is_open()) {
    auto [error, socket] = co_await acceptor.async_accept(without_throwing);
    if (error) {  // Out of descriptors, most likely.
      pause.expires_after(50ms);
      co_await pause.async_wait(use_awaitable);
      continue;
    }
    std::ignore = socket.set_option(tcp::no_delay{true}, error);
    std::ignore = socket.set_option(tcp::socket::keep_alive{true}, error);
    asio::co_spawn(shared.io, Connection::serve(std::make_shared<Connection>(shared, std::move(socket))),
                   asio::detached);
  }
}

}  // namespace

struct Server::State : Shared {
  tcp::acceptor acceptor{io};
  tcp::endpoint endpoint;
  std::thread thread;
};

Server::Server(const std::string& host, int port, ServerLimits limits) : state_{std::make_unique<State>()} {
  state_->limits = limits;
  try {
    const auto found = tcp::resolver{state_->io}.resolve(host, std::to_string(port), tcp::resolver::passive);
    state_->acceptor = tcp::acceptor{state_->io, found.begin()->endpoint()};
    state_->endpoint = state_->acceptor.local_endpoint();
  } catch (const boost::system::system_error& problem) {
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("cannot listen on {}:{}: {}; choose another --port or --host", host, port,
                              problem.code().message())};
  }
}

Server::~Server() { stop({}); }

int Server::port() const { return state_->endpoint.port(); }

bool Server::on_loopback() const { return state_->endpoint.address().is_loopback(); }

void Server::start(Handler handler, Observer observer) {
  state_->handler = std::move(handler);
  state_->observer = std::move(observer);
  asio::co_spawn(state_->io, accept_connections(*state_, state_->acceptor), asio::detached);
  state_->thread = std::thread{[this] { state_->io.run(); }};
}

void Server::stop(std::chrono::milliseconds grace) {
  if (!state_->thread.joinable()) return;
  asio::post(state_->io, [this] { state_->acceptor.close(); });
  const auto deadline = std::chrono::steady_clock::now() + grace;
  while (state_->replies_under_way > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(10ms);
  state_->io.stop();
  state_->thread.join();
  state_->readers.join();
  state_->writers.join();
  state_->handler = nullptr;
}

}  // namespace backlot::http
