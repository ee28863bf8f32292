#pragma once

#include <string>
#include <string_view>

namespace backlot {

/// The text as one line that cannot drive a terminal: control characters, marks that reorder text, and bytes that are
/// not UTF-8 are written as escapes. All scripts stay legible.
std::string printable(std::string_view text);

/// The printable text as a string in JSON, or as a Prometheus label's value.
std::string in_quotes(std::string_view text);

/// At most `bytes` of the text, cut between characters, with an ellipsis if any is left out.
std::string abridged(std::string_view text, std::size_t bytes);

}  // namespace backlot
