#pragma once

#include "actors/runtime/supervisor.hpp"
#include "api/context.hpp"

namespace backlot {

/// Sends the webhooks that are due. Each API node runs one, and they share the outbox.
void start_webhooks(Supervisor& supervisor, ApiContext& api);

/// The secrets that sign every webhook: those of --webhook-secret, or else one that was made up and is kept in Redis.
std::vector<std::string> server_webhook_secrets(ApiContext& api);

}  // namespace backlot
