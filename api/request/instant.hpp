#pragma once

#include <cstdint>
#include <string_view>

namespace backlot::request {

/// Milliseconds since the epoch, of Unix seconds or of an ISO 8601 date with or without a time. That is in UTC unless
/// it has an offset. Anything else is refused as the value of `param`.
std::int64_t instant_in(std::string_view text, std::string_view param);

}  // namespace backlot::request
