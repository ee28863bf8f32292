#include "api/request/base64.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include <fmt/core.h>

#include "api/request/text.hpp"

namespace backlot::request {
namespace {

/// Removes and returns the first byte, which may be a %-escape.
char take_byte(std::string_view& text) {
  char byte = text.front();
  std::uint8_t escaped = 0;
  if (byte == '%' && text.size() >= 3 && std::from_chars(&text[1], &text[1] + 2, escaped, 16).ptr == &text[1] + 2) {
    byte = static_cast<char>(escaped);
    text.remove_prefix(2);
  }
  text.remove_prefix(1);
  return byte;
}

int base64_digit(char letter) {
  if (letter >= 'A' && letter <= 'Z') return letter - 'A';
  if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
  if (letter >= '0' && letter <= '9') return letter - '0' + 52;
  if (letter == '+' || letter == '-') return 62;
  return letter == '/' || letter == '_' ? 63 : -1;
}

}  // namespace

std::string decode_base64(std::string_view text, std::string_view param) {
  // `curl -d` does not escape a plus, so it arrives as a space.
  const bool plus_is_space = text.find('+') == std::string_view::npos;
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  unsigned bits = 0;
  for (int count = 0; !text.empty();) {
    const char letter = take_byte(text);
    const int digit = base64_digit(letter == ' ' && plus_is_space ? '+' : letter);
    if (digit < 0) {
      if (std::string_view{" \t\r\n="}.find(letter) != std::string_view::npos) continue;
      refuse(errc::invalid_image, param,
             fmt::format("{} is not valid base64: it has '{}'", param, excerpt({&letter, 1})));
    }
    bits = bits << 6 | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

std::string base64_start(std::string_view text) {
  const std::string start = decode_escapes(text.substr(0, 64));
  const auto end = std::ranges::find_if(start, [](char letter) { return letter != ' ' && base64_digit(letter) < 0; });
  return decode_base64({start.begin(), end}, "");
}

bool is_base64(std::string_view text) {
  return std::ranges::all_of(
      text, [](char letter) { return base64_digit(letter) >= 0 || letter == '=' || letter == '\r' || letter == '\n'; });
}

std::string decode_escapes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) bytes += take_byte(text);
  return bytes;
}

}  // namespace backlot::request
