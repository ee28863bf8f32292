#pragma once

#include <string>
#include <string_view>

#include "scheduler/base/error.hpp"

namespace backlot {

/// Blames the dependency. `where` is a RedisUrl's.
Failure redis_failure(std::string_view where, ErrorCode code, std::string_view reason);

/// For an error that Redis gave in reply, with its remedy.
Failure redis_refusal(std::string_view where, const std::string& reply);

/// Whether that error says that the server is no longer the primary.
bool is_demotion(std::string_view reply);

}  // namespace backlot
