#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/context.hpp"
#include "api/http/server.hpp"

namespace backlot {

/// Starts the pools that run the routes, and the actors that serve them. Returns the way in for the HTTP server.
http::Server::Handler start_api(Supervisor& supervisor, ApiContext& api);

/// Whose share of the connections a request uses. No tenant's flood may shut out an operator or a probe.
http::Server::TenantOf name_holders(ApiContext& api);

http::Server::Observer count_replies(ApiContext& api);

/// Lets the pages of --cors-origin read their replies.
http::Server::HeadersFor open_to_pages(const ApiContext& api);

}  // namespace backlot
