#pragma once

#include "actors/runtime/actor.hpp"
#include "api/routes.hpp"

namespace backlot::live {

/// Runs a live session for as long as its connection lasts, on a thread of its own. It understands Drain.
/// `rewriters` is a pool for the calls to a language model.
caf::actor spawn_session(caf::actor_system& system, ApiContext& api, LiveClient client, const caf::actor& rewriters);

/// Tells a client why, and closes its socket.
void turn_away(http::WebSocket& socket, const Error& error, int close_code);

}  // namespace backlot::live
