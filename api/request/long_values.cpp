#include "api/request/long_values.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/media_signs.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot::request {
namespace {

static_assert(LongValues::kept_bytes > request_limits::prompt_bytes);

constexpr std::size_t longest_escape = 16;

/// One letter of base64 as a client wrote it. A line break has the letter 0.
struct Spelled {
  std::size_t length = 0;  ///< 0 for anything else.
  char letter = 0;
};

bool is_plain_base64(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '/' && letter <= '9') ||
         letter == '+' || letter == '-' || letter == '_' || letter == '=';
}

Spelled in_hex(std::string_view text, std::size_t at) {
  std::uint8_t byte = 0;
  if (at + 2 > text.size() || std::from_chars(&text[at], &text[at] + 2, byte, 16).ptr != &text[at] + 2) return {};
  if (byte == '\r' || byte == '\n') return {at + 2};
  return is_plain_base64(static_cast<char>(byte)) ? Spelled{at + 2, static_cast<char>(byte)} : Spelled{};
}

Spelled escaped_base64(std::string_view text) {
  if (text.front() == '\r' || text.front() == '\n') return {1};
  if (text.front() == '%') return in_hex(text, 1);
  // JSON within JSON has twice the backslashes.
  const std::size_t slashes = text.substr(0, 8).find_first_not_of('\\');
  if (slashes == 0 || slashes == std::string_view::npos) return {};
  if (text[slashes] == '/') return {slashes + 1, '/'};
  if (text[slashes] == 'n' || text[slashes] == 'r') return {slashes + 1};
  return text.substr(slashes).starts_with("u00") ? in_hex(text, slashes + 3) : Spelled{};
}

}  // namespace

std::string LongValues::shortened_text(const Content& text) {
  std::string kept;
  Spool cut;
  std::int64_t run = 0;
  const auto end_run = [&] {
    if (cut.size() > 0) kept += mark_for(std::exchange(cut, {}).finish());
    run = 0;
  };
  for (std::int64_t at = 0; at < text.size();) {
    const std::string block = text.read(at, Spool::block_bytes + longest_escape);
    const std::size_t before = kept.size();
    std::string_view rest = block;
    while (!rest.empty() && block.size() - rest.size() < Spool::block_bytes) {
      const std::size_t plain = std::ranges::find_if_not(rest, is_plain_base64) - rest.begin();
      const Spelled escaped = plain > 0 ? Spelled{} : escaped_base64(rest);
      std::string_view taken = rest.substr(0, std::max<std::size_t>({plain, escaped.length, 1}));
      if (plain == 0 && escaped.length == 0) {
        end_run();
        kept += taken;
      } else if (run < kept_bytes) {
        if (plain > 0) taken = taken.substr(0, kept_bytes - run);
        kept += taken;
        run += plain > 0 ? std::ssize(taken) : escaped.letter != 0;
      } else {
        cut.add(plain > 0 ? taken : std::string_view{&escaped.letter, escaped.letter != 0});
      }
      rest.remove_prefix(taken.size());
    }
    at += std::ssize(block) - std::ssize(rest);
    count(kept.size() - before);
  }
  end_run();
  return kept;
}

std::string LongValues::shortened_file(const Content& file) {
  std::string start = file.read(0, kept_bytes);
  if (file.size() <= kept_bytes) {
    count(start.size());
    return start;
  }
  // A field may read it as JSON, which holds media in turn.
  const bool is_json =
      kind_of_file(start) == Upload::unknown && start.find_first_of("[{") < 8 && start.find('\0') == std::string::npos;
  if (!is_json) count(start.size());
  return files_.emplace(is_json ? shortened_text(file) : start + random_hex(32), file).first->first;
}

Content LongValues::whole_file(std::string_view shortened) const {
  const auto found = files_.find(shortened);
  return found == files_.end() ? Content{std::string{shortened}} : found->second;
}

void LongValues::for_each_piece(std::string_view shortened, const std::function<void(std::string_view)>& take) const {
  const auto place_of = [&](const auto& entry) { return shortened.find(entry.first); };
  while (!cut_.empty() && std::ssize(shortened) > kept_bytes) {
    const auto next = std::ranges::min_element(cut_, {}, place_of);
    const std::size_t at = place_of(*next);
    if (at == std::string_view::npos) break;
    take(shortened.substr(0, at));
    next->second.for_each_block(take);
    shortened.remove_prefix(at + next->first.size());
  }
  take(shortened);
}

std::string LongValues::mark_for(Content content) {
  return cut_.emplace(random_hex(32), std::move(content)).first->first;
}

void LongValues::count(std::size_t bytes) {
  kept_ += bytes;
  if (kept_ <= most_text_) return;
  refuse(errc::request_too_large, "",
         fmt::format("beside its files and its base64, a request may have {} MiB of text", most_text_ >> 20));
}

}  // namespace backlot::request
