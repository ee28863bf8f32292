#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/context.hpp"
#include "api/http/server.hpp"

namespace backlot {

/// Starts a pool of actors that run the routes, and one that holds the requests which wait for a job. Returns the
/// way in for the HTTP server.
http::Server::Handler start_api(Supervisor& supervisor, ApiContext& api);

http::Server::Observer count_replies(ApiContext& api);

/// Answers the requests that are still waiting. Their jobs go on.
void dismiss_waiting_requests(Supervisor& supervisor);

}  // namespace backlot
