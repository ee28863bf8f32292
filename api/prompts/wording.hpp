#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

/// The parts of a prompt that rewriting must leave as they are.
namespace backlot {

/// Whatever it has in double quotes of any script, or between <d> tags: speech, lyrics and signs.
std::vector<std::string> quotations_in(std::string_view prompt);

/// Such as <Picture 1> and <Subject 2>.
std::set<std::string> labels_in(std::string_view prompt);

/// The text without its spaces and punctuation, and with ASCII in lower case, for finding one wording in another.
std::string letters_of(std::string_view text);

}  // namespace backlot
