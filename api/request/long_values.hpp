#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "api/request/limits.hpp"
#include "scheduler/base/content.hpp"

namespace backlot::request {

/// Keeps the bulk of a request out of memory. A long file, or a long run of base64 in any text, enters the request's
/// tree as its start and a mark. The start is longer than any field's limit, and tells what kind of file it is, so only
/// the code that takes media need know.
class LongValues {
public:
  static constexpr std::int64_t kept_bytes = 128 << 10;

  explicit LongValues(std::size_t most_text = request_limits::text_bytes) : most_text_{most_text} {}

  /// The text may be JSON or a form, with their escapes, and one within another. Refuses it if much else is left.
  std::string shortened_text(const Content& text);
  std::string shortened_file(const Content& file);

  Content whole_file(std::string_view shortened) const;
  /// Hands over the pieces of a whole text, which no escape spans.
  void for_each_piece(std::string_view shortened, const std::function<void(std::string_view)>& take) const;

private:
  std::string mark_for(Content content);
  void count(std::size_t bytes);

  std::map<std::string, Content, std::less<>> cut_;    ///< By mark.
  std::map<std::string, Content, std::less<>> files_;  ///< By what stands for them.
  std::size_t kept_ = 0;
  std::size_t most_text_;
};

}  // namespace backlot::request
