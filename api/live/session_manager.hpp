#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/routes.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::LiveClient)

namespace backlot {

/// Starts the actor that gives each LiveClient a session actor, and that finishes the sessions which nobody has come
/// back to, whichever process had them.
caf::actor start_session_manager(Supervisor& supervisor, ApiContext& api);

}  // namespace backlot
