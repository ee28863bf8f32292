#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace backlot {

struct Character {
  std::uint32_t code = 0;
  std::size_t bytes = 0;  ///< 0 if it is not UTF-8.
};

Character first_character(std::string_view text);

/// The text as one line that cannot drive a terminal: control characters, marks that reorder text, and bytes that are
/// not UTF-8 are written as escapes. All scripts stay legible.
std::string printable(std::string_view text);

/// The printable text as a string in JSON, or as a Prometheus label's value.
std::string in_quotes(std::string_view text);

/// At most `bytes` of the text, cut between characters, with an ellipsis if any is left out.
std::string abridged(std::string_view text, std::size_t bytes);

}  // namespace backlot
