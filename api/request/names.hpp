#pragma once

#include <optional>
#include <string>
#include <string_view>

/// What the name of a field says, however a client spells it. A `list` is words with a space between each two.
namespace backlot::request {

/// "lastFrame", "Last-Frame" and "last.frame" are all "last_frame". Only the start of a very long name counts.
std::string snake_case(std::string_view name);

bool is_among(std::string_view word, std::string_view list);

/// Whether any word of the name is in the list, as it is or without a final s.
bool has_word(std::string_view name, std::string_view list);

/// 0 for a name like first_frame_image or startImageUrl, and -1 for one like last_frame or tail_image_url.
std::optional<int> frame_named(std::string_view name);

}  // namespace backlot::request
