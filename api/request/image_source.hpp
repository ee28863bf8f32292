#pragma once

#include "api/request/fields.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Reads an upload, a data URL, bare base64 or an http(s) URL. It refuses paths, which would name the server's files.
ImageInput read_image_source(const Field& source);

[[noreturn]] void refuse_references(std::string_view param);

}  // namespace backlot::request
