#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer show_webhook(const Call& call);
Answer replay_webhook(const Call& call);
Answer list_webhooks(const Call& call);
Answer show_webhook_secret(const Call& call);

}  // namespace backlot
