#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace backlot {

/// Gemma 3's tokenizer, through SentencePiece. Any number of threads may use one at once.
///
/// A file that is missing or malformed is the group's "bad_checkpoint", and the message names it.
class GemmaTokenizer {
public:
  static constexpr const char* file = "tokenizer.json";

  static GemmaTokenizer load(const std::filesystem::path& folder);
  /// From that file's content. Errors call it `name`.
  static GemmaTokenizer read(std::istream& content, const std::string& name);

  GemmaTokenizer(GemmaTokenizer&&) noexcept;
  GemmaTokenizer& operator=(GemmaTokenizer&&) noexcept;
  ~GemmaTokenizer();

  /// <bos>, and then all the ids of the text without the white space at its ends. Text that is not UTF-8 is the
  /// request's fault.
  std::vector<std::int32_t> encode(std::string_view text) const;

  /// Every id is below this.
  std::int32_t size() const;

private:
  struct Tables;
  explicit GemmaTokenizer(std::unique_ptr<const Tables> tables);

  std::unique_ptr<const Tables> tables_;
};

}  // namespace backlot
