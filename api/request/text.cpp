#include "api/request/text.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include "scheduler/base/error.hpp"

namespace backlot::request {
namespace {

/// The length of the character that `text` starts with, or a negative number if that is not UTF-8.
std::ptrdiff_t character_bytes(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return 1;
  utf8proc_int32_t code = 0;
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::ptrdiff_t length = character_bytes(text);
    if (length < 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::optional<std::string> convert(std::string_view bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0) return std::nullopt;
  text.resize(text.size() - room);
  return text;
}

/// Removes and returns the quoted string that `text` starts with.
std::string take_quoted(std::string_view& text) {
  std::string value;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text.substr(at).starts_with("\\\"")) ++at;  // Other backslashes stay: Windows paths come unescaped.
    value += text[at];
  }
  text.remove_prefix(at);
  return value;
}

}  // namespace

void refuse(std::string code, std::string_view param, std::string message) {
  throw Failure{Blame::request, std::move(code), std::move(message), excerpt(param)};
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view take_before(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t enough = 64;
  std::string start;
  while (!text.empty() && start.size() < enough) {
    const std::ptrdiff_t length = character_bytes(text);
    const bool printable = length > 0 && static_cast<unsigned char>(text.front()) >= ' ';
    start += printable ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<std::ptrdiff_t>(length, 1));
  }
  return text.empty() ? start : start + "...";
}

std::optional<std::string> to_utf8(std::string_view bytes, std::string_view charset) {
  if (bytes.starts_with("\xFF\xFE")) return convert(bytes.substr(2), "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF")) return convert(bytes.substr(2), "UTF-16BE");
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);

  const std::string label = lowercase(charset);
  if (label == "utf-16" || label == "utf-16le") return convert(bytes, "UTF-16LE");
  if (label == "utf-16be") return convert(bytes, "UTF-16BE");
  // Libraries put their default label on UTF-8, and real Latin-1 is all but never valid as UTF-8.
  if (is_utf8(bytes)) return std::string{bytes};
  if (label == "iso-8859-1" || label == "latin1" || label == "windows-1252") return convert(bytes, "WINDOWS-1252");
  return std::nullopt;
}

std::string require_utf8(std::string_view bytes, std::string_view charset, std::string_view param) {
  if (auto text = to_utf8(bytes, charset)) return std::move(*text);
  refuse("invalid_encoding", param,
         fmt::format("{} is not valid UTF-8; send it as UTF-8 (in PowerShell, add '; charset=utf-8' to -ContentType)",
                     param.empty() ? "the request" : excerpt(param)));
}

HeaderValue::HeaderValue(std::string_view header)
    : parameters_{header}, word_{lowercase(trimmed(take_before(parameters_, ';')))} {}

std::optional<std::string> HeaderValue::parameter(std::string_view name) const {
  for (std::string_view rest = parameters_; !rest.empty();) {
    const std::size_t name_end = rest.find_first_of("=;");
    if (name_end == std::string_view::npos) break;
    const bool has_value = rest[name_end] == '=';
    const bool wanted = lowercase(trimmed(rest.substr(0, name_end))) == name;
    rest = trimmed(rest.substr(name_end + 1));
    if (!has_value) continue;

    std::string value{rest.starts_with('"') ? take_quoted(rest) : trimmed(rest.substr(0, rest.find(';')))};
    if (wanted) return value;
    take_before(rest, ';');
  }
  return std::nullopt;
}

}  // namespace backlot::request
