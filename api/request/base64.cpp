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

// `curl -d` does not escape a plus, so it arrives as a space.
Base64Decoder::Base64Decoder(std::string_view start, std::string_view param)
    : param_{param}, plus_is_space_{start.find('+') == std::string_view::npos} {}

std::string Base64Decoder::operator()(std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  while (!text.empty()) {
    const char letter = take_byte(text);
    const int digit = base64_digit(letter == ' ' && plus_is_space_ ? '+' : letter);
    if (digit < 0) {
      if (std::string_view{" \t\r\n="}.find(letter) != std::string_view::npos) continue;
      refuse(errc::invalid_image, param_,
             fmt::format("{} is not valid base64: it has '{}'", param_, excerpt({&letter, 1})));
    }
    bits_ = bits_ << 6 | digit;
    count_ += 6;
    if (count_ < 8) continue;
    count_ -= 8;
    bytes += static_cast<char>(bits_ >> count_);
  }
  return bytes;
}

std::string base64_start(std::string_view text) {
  const std::string start = decode_escapes(text.substr(0, 64));
  const auto end = std::ranges::find_if(start, [](char letter) { return letter != ' ' && base64_digit(letter) < 0; });
  const std::string_view digits{start.begin(), end};
  return Base64Decoder{digits, ""}(digits);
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
