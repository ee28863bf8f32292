#pragma once

#include <string_view>

#include "api/request/tree.hpp"

/// Tells pictures, sounds and videos from other values, without decoding or fetching anything.
namespace backlot::request {

/// What a file is by its first bytes.
Upload kind_of_file(std::string_view bytes);

/// Whether a field of this name is likely to hold media.
bool names_an_input(std::string_view name);

/// Whether a single value is media, or leads to some: an upload, a data URL, base64, a link or a path to such a file,
/// or any link, path or id under a name that speaks of media.
bool holds_media(std::string_view name, const Json& value);

}  // namespace backlot::request
