#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer create_key(const Call& call);
Answer list_keys(const Call& call);
Answer edit_key(const Call& call);
Answer revoke_key(const Call& call);
Answer rotate_key(const Call& call);
Answer rotate_webhook_secret(const Call& call);

Answer create_token(const Call& call);

}  // namespace backlot
