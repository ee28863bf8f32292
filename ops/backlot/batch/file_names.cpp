#include "ops/backlot/batch/file_names.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

/// The letters and digits of any script, with a dash for each run of anything else.
std::string safe_words(std::string_view text, std::size_t most_bytes) {
  std::string safe;
  bool after_gap = false;
  while (!text.empty() && safe.size() < most_bytes) {
    const Character next = first_character(text);
    const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(next.code));
    const bool is_kept = next.code == '_' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO);
    if (is_kept && after_gap && !safe.empty()) safe += '-';
    if (is_kept) safe += text.substr(0, next.bytes);
    after_gap = !is_kept;
    text.remove_prefix(std::max<std::size_t>(next.bytes, 1));
  }
  return safe;
}

std::string folded(const std::string& text) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> plain{
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), &std::free};
  return plain ? reinterpret_cast<const char*>(plain.get()) : text;
}

bool is_a_windows_device(const std::string& stem) {
  const std::string lower = request::lowercase(stem);
  const bool is_port = lower.size() == 4 && request::is_among(lower.substr(0, 3), "com lpt") && lower.back() <= '9';
  return is_port || request::is_among(lower, "con prn aux nul");
}

}  // namespace

std::string wanted_stem(const SheetRow& row, const std::string& take) {
  std::string_view name = row.name;
  if (request::lowercase(name).ends_with(".mp4")) name.remove_suffix(4);
  if (std::string stem = safe_words(name, 120); !stem.empty()) return is_a_windows_device(stem) ? stem + "_" : stem;

  const std::string words = request::lowercase(safe_words(row.request.value("prompt", ""), 40));
  const std::string number = take.substr(take.find('-'));
  return fmt::format("{}-{}{}", words.empty() ? "clip" : words, take.substr(0, 8), number == "-1" ? "" : number);
}

bool Stems::claim(const std::string& stem) { return taken_.insert(folded(stem)).second; }

std::string Stems::claim_after(const std::string& stem) {
  for (int& number = last_numbers_.try_emplace(stem, 1).first->second;;) {
    if (std::string next = fmt::format("{}-{}", stem, ++number); claim(next)) return next;
  }
}

}  // namespace backlot::client
