#pragma once

#include <optional>
#include <string_view>

#include "api/http/message.hpp"

/// Conditional requests for a file whose entity tag, with its quotes, is `tag`.
namespace backlot::http {

/// The 304 or 412 that If-None-Match or If-Match calls for in place of the file.
std::optional<Response> conditional_reply(const Request& request, std::string_view tag);

/// As parse_range, but nothing if If-Range names another version.
std::optional<ByteRange> wanted_range(const Request& request, std::string_view tag, std::int64_t size);

}  // namespace backlot::http
