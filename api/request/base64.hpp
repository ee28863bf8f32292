#pragma once

#include <string>
#include <string_view>

/// Base64 as clients really write it: in either alphabet, in lines or not, padded or not, perhaps with %-escapes.
namespace backlot::request {

/// Takes a text in pieces, and refuses any that is not base64 as "invalid_image".
class Base64Decoder {
public:
  /// `start` is all of the text, or a long start of it.
  Base64Decoder(std::string_view start, std::string_view param);

  std::string operator()(std::string_view text);

private:
  std::string_view param_;
  bool plus_is_space_;
  unsigned bits_ = 0;
  int count_ = 0;
};

/// The first bytes that the text would give, as far as it is base64. They are enough to tell a file's format.
std::string base64_start(std::string_view text);

/// Whether the text has nothing but base64 and line breaks.
bool is_base64(std::string_view text);

/// A '%' that starts no escape stands for itself, as it does in browsers.
std::string decode_escapes(std::string_view text);

}  // namespace backlot::request
