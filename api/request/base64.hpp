#pragma once

#include <string>
#include <string_view>

/// Base64 as clients really write it: in either alphabet, in lines or not, padded or not, perhaps with %-escapes.
namespace backlot::request {

/// Refuses any other text as "invalid_image".
std::string decode_base64(std::string_view text, std::string_view param);

/// The first bytes that the text would give, as far as it is base64. They are enough to tell a file's format.
std::string base64_start(std::string_view text);

/// Whether the text has nothing but base64 and line breaks.
bool is_base64(std::string_view text);

/// A '%' that starts no escape stands for itself, as it does in browsers.
std::string decode_escapes(std::string_view text);

}  // namespace backlot::request
