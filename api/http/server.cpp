#include "api/http/server.hpp"

#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/core.h>

#include "api/http/connection.hpp"

namespace backlot::http {
namespace {

using asio::ip::tcp;
using namespace std::chrono_literals;

awaitable<void> accept_connections(Shared& shared, tcp::acceptor& acceptor) {
  asio::steady_timer pause{shared.io};
  while (acceptor.is_open()) {
    auto [error, socket] = co_await acceptor.async_accept(without_throwing);
    if (error) {
      if (error == asio::error::no_descriptors) shared.connections.close_one();
      pause.expires_after(50ms);
      co_await pause.async_wait(use_awaitable);
      continue;
    }
    std::ignore = socket.set_option(tcp::no_delay{true}, error);
    std::ignore = socket.set_option(tcp::socket::keep_alive{true}, error);
    serve_connection(shared, std::move(socket));
    if (shared.connections.size() > shared.limits.connections) shared.connections.close_one();
  }
}

}  // namespace

struct Server::State : Shared {
  using Shared::Shared;

  tcp::acceptor acceptor{io};
  tcp::endpoint endpoint;
  std::thread thread;
};

Server::Server(const std::string& host, int port, ServerLimits limits) : state_{std::make_unique<State>(limits)} {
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

void Server::start(Handler handler, TenantOf tenant_of, Observer observer, HeadersFor headers_for) {
  state_->headers_for = std::move(headers_for);
  state_->tenant_of = std::move(tenant_of);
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
