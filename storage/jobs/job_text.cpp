#include "storage/jobs/job_text.hpp"

#include <algorithm>
#include <array>

#include <utf8proc.h>

#include "scheduler/job/request.hpp"

namespace backlot {
namespace {

bool is_ascii(char byte) { return (byte & 0x80) == 0; }

bool is_blank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/// Not utf8proc_NFKC_Casefold, which stops at a NUL and takes seconds to sort one long run of marks.
std::string folded_unicode(std::string_view text) {
  constexpr auto folding = static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE);
  constexpr utf8proc_int32_t replacement = 0xFFFD;
  constexpr utf8proc_int32_t dotted_capital_i = 0x130;  // It would keep its dot, as a mark that nobody types.
  std::vector<utf8proc_int32_t> codes;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto used = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    text.remove_prefix(std::max<utf8proc_ssize_t>(used, 1));
    if (used < 0) code = replacement;
    if (code == dotted_capital_i) code = 'i';
    std::array<utf8proc_int32_t, 32> parts{};
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), folding, nullptr);
    invariant(count >= 0 && count <= std::ssize(parts), "a character's decomposition is short");
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  codes.push_back(0);  // Room for the terminator: utf8proc writes the UTF-8 over its input.
  const auto bytes = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, UTF8PROC_COMPOSE);
  invariant(bytes >= 0, "valid code points can be composed");
  return {reinterpret_cast<const char*>(codes.data()), static_cast<std::size_t>(bytes)};
}

}  // namespace

std::string folded(std::string_view text) {
  if (!std::ranges::all_of(text, is_ascii)) return folded_unicode(text);
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string_view> distinct_words(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t length = std::ranges::find_if(text, is_blank) - text.begin();
    if (length > 0) words.push_back(text.substr(0, length));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  return words;
}

std::string searched_text(const JobRequest& request) {
  std::string text;
  const auto add = [&](const std::string& part) {
    if (!part.empty()) text.append(folded(part)).push_back('\n');
  };
  add(request.spec.prompt);
  add(request.original_prompt);
  for (const auto& [key, value] : request.metadata) add(value);
  if (!request.plan) return text;
  for (const PlannedShot& shot : request.plan->shots) {
    add(shot.spec.prompt);
    add(shot.original_prompt);
  }
  return text;
}

}  // namespace backlot
