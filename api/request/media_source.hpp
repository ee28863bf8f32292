#pragma once

#include "api/request/fields.hpp"
#include "api/request/long_values.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Reads an upload, a data URL, base64, an http(s) URL, or what names an asset or a finished video. It refuses paths,
/// which would name the server's files.
MediaSource read_media_source(const Field& source, const LongValues& long_values);

/// What a file is by its first bytes.
MediaKind media_kind_of(std::string_view start);

}  // namespace backlot::request
