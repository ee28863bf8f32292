#include "storage/objects/aws/xml.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace backlot::aws {

std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name) {
  const std::size_t start = xml.find(fmt::format("<{}>", name));
  const std::size_t end = xml.find(fmt::format("</{}>", name), start);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view inside = xml.substr(start, end - start).substr(name.size() + 2);
  xml.remove_prefix(end);
  return inside;
}

std::string text_of(std::string_view xml, std::string_view name) {
  constexpr std::pair<std::string_view, char> entities[] = {
      {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&#34;", '"'}, {"&apos;", '\''}, {"&#39;", '\''}};
  std::string text;
  for (std::string_view rest = take_element(xml, name).value_or(""); !rest.empty();) {
    const auto* const entity =
        std::ranges::find_if(entities, [&](auto& known) { return rest.starts_with(known.first); });
    text += entity == std::end(entities) ? rest.front() : entity->second;
    rest.remove_prefix(entity == std::end(entities) ? 1 : entity->first.size());
  }
  return text;
}

}  // namespace backlot::aws
