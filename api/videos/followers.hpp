#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/http/server.hpp"
#include "api/routes.hpp"

namespace backlot {

/// Starts the actor that holds blocking requests and event streams, which cost no thread while they wait.
/// `pool` is for Redis, and `files` for replies that read the object store.
caf::actor start_followers(Supervisor& supervisor, ApiContext& api, const caf::actor& pool, const caf::actor& files);

/// Hands it a request.
void add_follower(const caf::actor& followers, std::shared_ptr<http::Exchange> exchange, Follow follow);

/// Answers the requests that are still waiting. Their jobs go on.
void dismiss_waiting_requests(Supervisor& supervisor);

}  // namespace backlot
