#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheduler/base/error_code.hpp"

namespace backlot::request {

/// Throws a Failure that blames the request.
[[noreturn]] void refuse(ErrorCode code, std::string_view param, std::string message);

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);

/// Removes and returns what `text` has before `separator`, or all of it. The separator is dropped.
std::string_view take_before(std::string_view& text, char separator);

/// The start of a client's text, short enough to quote in a message, and valid UTF-8 whatever it was.
std::string excerpt(std::string_view text);

/// `bytes` without a byte order mark, or nothing unless they are UTF-8. No text has a NUL, but UTF-16 is full of them.
std::optional<std::string_view> utf8_text(std::string_view bytes);

/// The same, but other bytes are refused as "invalid_encoding".
std::string require_utf8(std::string_view bytes, std::string_view param);

/// A header like `Content-Type`: a word, and then `; name=value` parameters.
class HeaderValue {
public:
  explicit HeaderValue(std::string_view header);

  /// In lower case.
  const std::string& word() const { return word_; }
  /// `name` is in lower case. The value comes without its quotes.
  std::optional<std::string> parameter(std::string_view name) const;

private:
  std::string_view parameters_;
  std::string word_;
};

}  // namespace backlot::request
