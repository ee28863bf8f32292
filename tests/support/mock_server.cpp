#include "tests/support/mock_server.hpp"

#include <array>
#include <optional>
#include <sstream>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"

namespace backlot::test {
namespace {

bool read_more(int socket, std::string& bytes) {
  std::array<char, 65536> buffer;
  const ssize_t count = ::recv(socket, buffer.data(), buffer.size(), 0);
  if (count > 0) bytes.append(buffer.data(), count);
  return count > 0;
}

std::optional<MockRequest> read_request(int socket) {
  std::string bytes;
  std::size_t end = 0;
  while ((end = bytes.find("\r\n\r\n")) == std::string::npos) {
    if (!read_more(socket, bytes)) return std::nullopt;
  }
  MockRequest request{.body = bytes.substr(end + 4)};
  std::istringstream head{bytes.substr(0, end + 2)};
  std::string name;
  std::string value;
  head >> request.method >> request.target >> value;
  while (std::getline(head >> std::ws, name, ':') && std::getline(head >> std::ws, value, '\r')) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    request.headers[name] = value;
  }
  const auto length = request.headers.find("content-length");
  while (length != request.headers.end() && request.body.size() < std::stoul(length->second)) {
    if (!read_more(socket, request.body)) return std::nullopt;
  }
  return request;
}

}  // namespace

void MockPeer::reply(int status, std::string_view body, std::string_view headers) const {
  write(fmt::format("HTTP/1.1 {} Mock\r\nContent-Length: {}\r\nConnection: close\r\n{}\r\n{}", status, body.size(),
                    headers, body));
}

bool MockPeer::write(std::string_view bytes) const {
  return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void MockPeer::stall() const {
  for (std::string ignored; read_more(socket_, ignored);) ignored.clear();
}

void MockPeer::reset() const {
  const linger abrupt{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket_, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
}

MockServer::MockServer(Handler handler)
    : handler_{std::move(handler)}, listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  invariant(::bind(listener_, generic, size) == 0 && ::listen(listener_, 64) == 0 &&
                ::getsockname(listener_, generic, &size) == 0,
            "a mock can listen on loopback");
  port_ = ntohs(address.sin_port);
  acceptor_ = std::thread{[this] {
    std::vector<std::jthread> threads;
    for (int socket = 0; (socket = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      ++connections_;
      threads.emplace_back([this, socket] { serve(socket); });
    }
  }};
}

MockServer::~MockServer() {
  ::shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  ::close(listener_);
}

void MockServer::serve(int socket) {
  if (const auto request = read_request(socket)) {
    {
      const std::lock_guard lock{mutex_};
      requests_.push_back(*request);
    }
    handler_(*request, MockPeer{socket});
  }
  ::close(socket);
}

std::string MockServer::url(std::string_view path) const { return fmt::format("http://127.0.0.1:{}{}", port_, path); }

std::vector<MockRequest> MockServer::requests() const {
  const std::lock_guard lock{mutex_};
  return requests_;
}

}  // namespace backlot::test
