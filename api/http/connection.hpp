#pragma once

#include <boost/asio/ip/tcp.hpp>

#include "api/http/shared.hpp"

namespace backlot::http {

/// Seats a new connection, and serves its requests one after another until it ends. Call it on the server's thread.
void serve_connection(Shared& shared, asio::ip::tcp::socket socket);

}  // namespace backlot::http
