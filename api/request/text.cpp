#include "api/request/text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::request {
namespace {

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

void refuse(ErrorCode code, std::string_view param, std::string message) {
  throw Failure{Blame::request, code, std::move(message), excerpt(param)};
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
    const std::size_t length = first_character(text).bytes;
    const bool printable = length > 0 && static_cast<unsigned char>(text.front()) >= ' ';
    start += printable ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? start : start + "...";
}

std::optional<std::string_view> utf8_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::size_t length = first_character(rest).bytes;
    if (length == 0 || rest.front() == 0) return std::nullopt;
    rest.remove_prefix(length);
  }
  return bytes;
}

std::string require_utf8(std::string_view bytes, std::string_view param) {
  if (const auto text = utf8_text(bytes)) return std::string{*text};
  refuse(errc::invalid_encoding, param,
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
