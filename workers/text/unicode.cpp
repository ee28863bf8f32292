#include "workers/text/unicode.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>
#include <utf8proc.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

CodePoints decompose(std::string_view text) {
  CodePoints codes;
  codes.reserve(text.size() + 1);
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto used = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    if (used < 0) throw Failure{Blame::request, errc::invalid_prompt, "the prompt is not valid UTF-8", "prompt"};
    text.remove_prefix(used);

    std::array<utf8proc_int32_t, 8> parts{};
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    invariant(count > 0 && count <= std::ssize(parts), "a canonical decomposition is short");
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  return codes;
}

/// utf8proc would do this with a bubble sort, which takes seconds on one long run of marks.
void order_marks(CodePoints& codes) {
  const auto mark_class = [](utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; };
  for (auto run = codes.begin(); run != codes.end();) {
    const auto run_end = std::ranges::find(run, codes.end(), 0, mark_class);
    std::ranges::stable_sort(run, run_end, {}, mark_class);
    run = std::find_if(run_end, codes.end(), mark_class);
  }
}

using Pattern = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;

Pattern compile_word_pattern() {
  // The White_Space property, spelt out because PCRE2's \s also takes U+180E.
  constexpr std::string_view space = R"(\t-\r\x{85}\p{Z})";
  const std::string pattern = fmt::format(R"((?i:'s|'t|'re|'ve|'m|'ll|'d))"
                                          R"(|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+)"
                                          R"(|\p{{N}})"
                                          R"(| ?[^{0}\p{{L}}\p{{N}}]+[\r\n]*)"
                                          R"(|[{0}]*[\r\n])"
                                          R"(|[{0}]+(?![^{0}]))"
                                          R"(|[{0}]+)",
                                          space);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Pattern compiled{pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                 PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr),
                   &pcre2_code_free};
  invariant(compiled != nullptr, "the word pattern compiles");
  return compiled;
}

}  // namespace

std::string to_nfc(std::string_view text) {
  CodePoints codes = decompose(text);
  order_marks(codes);
  const auto count = std::ssize(codes);
  codes.push_back(0);  // Room for the terminator: utf8proc writes the UTF-8 over its input.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const auto bytes = utf8proc_reencode(codes.data(), count, options);
  invariant(bytes >= 0, "valid code points can be composed");
  return {reinterpret_cast<const char*>(codes.data()), static_cast<std::size_t>(bytes)};
}

std::vector<std::string_view> split_words(std::string_view text) {
  static const Pattern pattern = compile_word_pattern();
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match{pcre2_match_data_create(1, nullptr),
                                                                                  &pcre2_match_data_free};
  if (!match) throw std::bad_alloc{};

  std::vector<std::string_view> words;
  while (!text.empty()) {
    const int result = pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                                   PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result < 0) {
      throw Failure{Blame::request, errc::invalid_prompt,
                    fmt::format("the prompt could not be split into words (PCRE2 error {})", result), "prompt"};
    }
    words.push_back(text.substr(0, pcre2_get_ovector_pointer(match.get())[1]));
    text.remove_prefix(words.back().size());
  }
  return words;
}

}  // namespace backlot
