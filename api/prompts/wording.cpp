#include "api/prompts/wording.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "api/request/text.hpp"

namespace backlot {
namespace {

struct Quotes {
  std::string_view open;
  std::string_view close;
};

constexpr auto kinds_of_quotes = std::to_array<Quotes>(
    {{"<d>", "</d>"}, {"\"", "\""}, {"“", "”"}, {"„", "“"}, {"«", "»"}, {"「", "」"}, {"『", "』"}});

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// A line of speech may begin with its language, in square brackets.
std::string_view without_language(std::string_view line) {
  line = request::trimmed(line);
  return line.starts_with('[') ? request::trimmed(line.substr(line.find(']') + 1)) : line;
}

/// The bytes of the space or mark that the text begins with, or 0.
std::size_t punctuation_at(std::string_view text) {
  const auto byte = static_cast<unsigned char>(text.front());
  if (byte < 0x80) return std::isalnum(byte) != 0 ? 0 : 1;
  if (byte == 0xC2) return 2;  // Latin-1's marks.
  constexpr std::string_view wide_marks = "、。「」『』，．！？：；（）～　";
  const std::string_view three = text.substr(0, 3);
  const bool is_wide = byte >= 0xE0 && wide_marks.find(three) != std::string_view::npos;
  return is_wide || three.starts_with("\xE2\x80") ? 3 : 0;  // The latter are typographers' quotes and dashes.
}

}  // namespace

std::vector<std::string> quotations_in(std::string_view prompt) {
  std::vector<std::string> found;
  std::vector<Quotes> kinds{kinds_of_quotes.begin(), kinds_of_quotes.end()};
  for (std::size_t at = 0; at < prompt.size(); ++at) {
    const auto kind =
        std::ranges::find_if(kinds, [&](const Quotes& each) { return prompt.substr(at).starts_with(each.open); });
    const bool means_inches = prompt[at] == '"' && at > 0 && is_digit(prompt[at - 1]);
    if (kind == kinds.end() || means_inches) continue;
    const std::size_t start = at + kind->open.size();
    const std::size_t end = prompt.find(kind->close, start);
    if (end == std::string_view::npos) {
      kinds.erase(kind);  // Nor would any later one close.
      continue;
    }
    const std::string_view words = without_language(prompt.substr(start, end - start));
    if (!letters_of(words).empty()) found.emplace_back(words);
    at = end + kind->close.size() - 1;
  }
  return found;
}

std::set<std::string> labels_in(std::string_view prompt) {
  constexpr std::size_t longest = 16;
  std::set<std::string> found;
  for (std::size_t at = prompt.find('<'); at != std::string_view::npos; at = prompt.find('<', at + 1)) {
    const std::string_view near = prompt.substr(at, longest);
    const std::string_view label = near.substr(0, near.find('>') + 1);
    const std::size_t space = label.find(' ');
    if (space == std::string_view::npos || space < 2 || space + 2 == label.size()) continue;
    if (std::all_of(label.begin() + space + 1, label.end() - 1, is_digit)) found.emplace(label);
  }
  return found;
}

std::string letters_of(std::string_view text) {
  std::string letters;
  while (!text.empty()) {
    const std::size_t skipped = punctuation_at(text);
    if (skipped == 0) letters += text.front();
    text.remove_prefix(std::clamp<std::size_t>(skipped, 1, text.size()));
  }
  return request::lowercase(letters);
}

}  // namespace backlot
