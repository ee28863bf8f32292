#include "ops/backlot/client/typed_text.hpp"

#include <fmt/format.h>

#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {

std::string read_text_file(const std::filesystem::path& path, std::string_view remedy) {
  constexpr std::int64_t most_bytes = 64 << 20;
  const auto refusal = [&](ErrorCode code, std::string_view why) {
    return Failure{Blame::request, code, fmt::format("{} {}", path.string(), why)};
  };
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    throw refusal(errc::unreadable_file, "is not a file; check the path");
  const Content file = Content::of_file(path);
  if (file.size() > most_bytes) throw refusal(errc::request_too_large, "has more than 64 MiB; split it");
  const std::string bytes = file.read();
  const auto text = request::utf8_text(bytes);
  if (!text) throw refusal(errc::invalid_encoding, fmt::format("is not UTF-8 text; {}", remedy));

  std::string lines;
  for (char before = 0; const char letter : *text) {
    if (letter != '\n' || before != '\r') lines += letter == '\r' ? '\n' : letter;
    before = letter;
  }
  return lines;
}

std::string stripped(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    text = request::trimmed(text);
    for (const std::string_view space : {"\u00A0", "\u202F", "\u200B", "\u3000", "\uFEFF"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string{text};
}

std::string plain_name(std::string_view name) {
  std::string spaced = stripped(name);
  constexpr std::string_view unbreakable = "\u00A0";
  for (std::size_t at = 0; (at = spaced.find(unbreakable, at)) != std::string::npos;)
    spaced.replace(at, unbreakable.size(), " ");
  return fmt::format("{}", fmt::join(parts_of(request::snake_case(spaced), "_\n"), "_"));
}

std::vector<std::string> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (std::string kept = stripped(part); !kept.empty()) parts.push_back(std::move(kept));
  }
  return parts;
}

std::string quoted_start(std::string_view text) { return fmt::format("'{}'", printable(abridged(text, 60))); }

void refuse_mistakes(const std::vector<std::string>& mistakes) {
  constexpr std::ptrdiff_t most_shown = 20;
  if (mistakes.empty()) return;
  if (mistakes.size() == 1) throw Failure{Blame::request, errc::invalid_value, mistakes.front()};
  const auto end = mistakes.begin() + std::min(std::ssize(mistakes), most_shown);
  throw Failure{Blame::request, errc::invalid_value,
                fmt::format("nothing new was started, because of these mistakes:\n  {}{}",
                            fmt::join(mistakes.begin(), end, "\n  "), end == mistakes.end() ? "" : "\n  and more")};
}

}  // namespace backlot::client
