#include "api/http/request_reader.hpp"

#include <algorithm>
#include <random>

#include <boost/asio/co_spawn.hpp>
#include <boost/beast/http/read.hpp>
#include <fmt/core.h>

namespace backlot::http {
namespace {

std::string request_id(std::string_view offered) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '-' || letter == '_'; };
  if (!offered.empty() && offered.size() <= 64 && std::ranges::all_of(offered, plain)) return std::string{offered};
  thread_local std::mt19937_64 random{std::uint64_t{std::random_device{}()} << 32 | std::random_device{}()};
  return fmt::format("req_{:016x}", random());
}

asio::ip::address unmapped(const asio::ip::address& address) {
  const bool mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()) : address;
}

/// As a Host header would name it.
std::string own_address(const asio::ip::tcp::socket& socket) {
  beast::error_code gone;
  const asio::ip::tcp::endpoint own = socket.local_endpoint(gone);
  const asio::ip::address address = unmapped(own.address());
  return fmt::format("{}:{}", address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(), own.port());
}

/// Takes the scheme and the host off a target that is a whole URL, and returns the host.
std::string_view take_host(std::string_view& target) {
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (!beast::iequals(target.substr(0, scheme.size()), scheme)) continue;
    target.remove_prefix(scheme.size());
    const std::string_view host = target.substr(0, target.find_first_of("/?"));
    target.remove_prefix(host.size());
    return host;
  }
  return {};
}

Request converted(const beast::http::request_header<>& message, const asio::ip::tcp::socket& socket) {
  std::string_view target = message.target();
  const std::string_view host = take_host(target);
  const std::size_t question = std::min(target.find('?'), target.size());
  beast::error_code gone;
  const asio::ip::address peer = unmapped(socket.remote_endpoint(gone).address());
  Request request{.method = std::string{message.method_string()},
                  .path = std::string{question == 0 ? "/" : target.substr(0, question)},
                  .query = std::string{target.substr(std::min(question + 1, target.size()))},
                  .version = static_cast<int>(message.version()),
                  .from_loopback = !gone && peer.is_loopback()};
  for (const auto& field : message) {
    std::string name{field.name_string()};
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    std::string& value = request.headers[name];
    value.append(value.empty() ? "" : ", ").append(field.value());
  }
  if (!host.empty()) request.headers["host"] = host;
  if (request.header("host").empty()) request.headers["host"] = own_address(socket);
  request.id = request_id(request.header("x-request-id"));
  return request;
}

awaitable<void> add_to(Spool& body, std::string_view arrived) { co_return body.add(arrived); }

}  // namespace

RequestReader::RequestReader(Shared& shared, beast::tcp_stream& stream, beast::flat_buffer& buffer)
    : shared_{shared}, stream_{stream}, buffer_{buffer} {
  parser_.header_limit(shared.limits.header_bytes);
  parser_.body_limit(shared.limits.body_bytes);
}

awaitable<Request> RequestReader::read_head() {
  interrupt_at(began_ + shared_.limits.headers);
  const auto [error, size] = co_await beast::http::async_read_header(stream_, buffer_, parser_, without_throwing);
  check(error);
  co_return converted(parser_.get(), stream_.socket());
}

Request RequestReader::refused_head() {
  Request request = converted(parser_.get(), stream_.socket());
  if (parser_.is_header_done()) return request;

  // The parser has left what it did not take in the buffer, and a long head goes on in the socket.
  const auto room = buffer_.prepare(std::size_t{4} * shared_.limits.header_bytes);
  buffer_.commit(
      std::max<ssize_t>(0, ::recv(stream_.socket().native_handle(), room.data(), room.size(), MSG_DONTWAIT)));
  std::string_view rest{static_cast<const char*>(buffer_.data().data()), buffer_.size()};
  if (request.method.empty()) request.path = rest.substr(rest.find(' ') + 1, 64);
  constexpr std::string_view origin = "origin: ";
  for (std::size_t end = 0; (end = rest.find("\r\n")) != std::string_view::npos; rest.remove_prefix(end + 2)) {
    if (!beast::iequals(rest.substr(0, origin.size()), origin)) continue;
    request.headers.try_emplace("origin", rest.substr(origin.size(), end - origin.size()));
  }
  return request;
}

bool RequestReader::awaits_go_ahead() const {
  return !parser_.is_done() && beast::iequals(parser_.get()["Expect"], "100-continue");
}

awaitable<Content> RequestReader::read_body(Budget::Share& share) {
  const ServerLimits& limits = shared_.limits;
  Spool body;
  while (!parser_.is_done()) {
    buffer_.reserve(64 * 1024);  // Beast reads as much as the buffer has room for.
    const std::chrono::seconds earned{body.size() / limits.slowest_body_bytes_per_second};
    interrupt_at(std::min(Clock::now(), began_ + earned) + limits.stall);
    const auto [error, count] = co_await beast::http::async_read_some(stream_, buffer_, parser_, without_throwing);
    check(error);
    const std::string arrived = std::exchange(parser_.get().body(), {});
    const std::int64_t size = body.size() + std::ssize(arrived);
    if (!share.resize(std::max<std::int64_t>(0, size - limits.small_body_bytes)))
      throw Failure{Blame::dependency, errc::server_busy, "Too many large uploads are under way. Try again."};
    if (std::cmp_less(size, Spool::block_bytes)) {
      body.add(arrived);
    } else {
      co_await asio::co_spawn(shared_.writers, add_to(body, arrived), use_awaitable);
    }
  }
  co_return std::move(body).finish();
}

void RequestReader::interrupt_at(Clock::time_point deadline) {
  stream_.expires_never();  // The stream's own deadline would close the socket before the client could be told.
  deadline_.expires_at(deadline);
  deadline_.async_wait([reader = weak_from_this()](beast::error_code cancelled) {
    const std::shared_ptr<RequestReader> self = reader.lock();
    // Unlike a cancellation, this also ends a read that is between two of its system calls.
    if (!cancelled && self && self->is_overdue()) ::shutdown(self->stream_.socket().native_handle(), SHUT_RD);
  });
}

void RequestReader::check(beast::error_code error) {
  const bool overdue = is_overdue();
  deadline_.expires_at(Clock::time_point::max());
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
    throw Failure{Blame::request, errc::invalid_http, fmt::format("This is not plain HTTP/1.1 ({}).", error.message())};
}

}  // namespace backlot::http
