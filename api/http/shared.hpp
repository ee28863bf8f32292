#pragma once

#include <atomic>
#include <chrono>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/error.hpp>

#include "api/http/body_readers.hpp"
#include "api/http/budget.hpp"
#include "api/http/connection_table.hpp"
#include "api/http/server.hpp"

/// Asio and Beast are slow to compile, so nothing outside this folder includes this header or those that do.
namespace backlot::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using Clock = std::chrono::steady_clock;

inline constexpr auto without_throwing = asio::as_tuple(use_awaitable);

/// What a server's connections share.
struct Shared {
  explicit Shared(const ServerLimits& chosen) : limits{chosen} {}

  const ServerLimits limits;
  Server::Handler handler;
  Server::Observer observer;
  Server::TenantOf tenant_of;
  Server::HeadersFor headers_for;
  std::atomic<int> replies_under_way = 0;
  ConnectionTable connections;
  /// Not all of the connections, so that a new one has time to say whose it is.
  Budget requests{limits.connections - limits.connections / 8};
  Budget body_bytes{limits.all_body_bytes};
  asio::io_context io{1};
  BodyReaders readers;
  asio::thread_pool writers{2};  ///< For large bodies, so that a slow disk holds up no other request.
};

}  // namespace backlot::http
