#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace backlot {

/// Qwen2's byte-level BPE tokenizer. Any number of threads may use one at once.
///
/// A file that is missing or malformed is the group's "bad_checkpoint", and the message names it.
class Tokenizer {
public:
  static constexpr std::array files{"vocab.json", "merges.txt", "tokenizer_config.json"};

  static Tokenizer load(const std::filesystem::path& folder);

  /// From wherever `read` gets each of the files.
  static Tokenizer read(const std::function<std::string(const char* file)>& read);

  /// From their contents.
  Tokenizer(std::string_view vocab_json, std::string_view merges, std::string_view config_json);

  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  /// The ids of `text` alone: no template, padding or truncation. Text that is not UTF-8 is the request's fault.
  std::vector<std::int32_t> encode(std::string_view text) const;

private:
  struct Tables;
  std::unique_ptr<const Tables> tables_;
};

}  // namespace backlot
