#include "api/request/names.hpp"

#include "api/request/text.hpp"

namespace backlot::request {
namespace {

constexpr std::size_t max_name_bytes = 1024;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small(char letter) { return letter >= 'a' && letter <= 'z'; }

}  // namespace

std::string snake_case(std::string_view name) {
  std::string plain;
  char before = '_';
  for (const char letter : name.substr(0, max_name_bytes)) {
    if (is_capital(letter) && is_small(before)) plain += '_';
    plain += std::string_view{"-. []"}.find(letter) == std::string_view::npos ? letter : '_';
    before = letter;
  }
  return lowercase(plain);
}

bool is_among(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (take_before(list, ' ') == word) return true;
  }
  return false;
}

bool has_word(std::string_view name, std::string_view list) {
  const std::string plain = snake_case(name);
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view word = take_before(rest, '_');
    if (is_among(word, list) || (word.ends_with('s') && is_among(word.substr(0, word.size() - 1), list))) return true;
  }
  return false;
}

std::optional<int> frame_named(std::string_view name) {
  const std::string plain = snake_case(name);
  std::optional<int> frame;
  bool is_picture = false;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view word = take_before(rest, '_');
    if (is_among(word, "frame image img")) {
      is_picture = true;
    } else if (!frame && is_among(word, "first start initial")) {
      frame = 0;
    } else if (!frame && is_among(word, "last end final tail")) {
      frame = -1;
    } else if (!is_among(word, "url uri base64 b64 file")) {
      return std::nullopt;
    }
  }
  return is_picture ? frame : std::nullopt;
}

}  // namespace backlot::request
