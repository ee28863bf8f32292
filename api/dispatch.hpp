#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/context.hpp"
#include "api/http/server.hpp"

namespace backlot {

/// Starts the pools that run the routes, and the actors that serve them. Returns the way in for the HTTP server.
http::Server::Handler start_api(Supervisor& supervisor, ApiContext& api);

http::Server::Observer count_replies(ApiContext& api);

}  // namespace backlot
