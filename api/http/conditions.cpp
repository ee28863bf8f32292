#include "api/http/conditions.hpp"

namespace backlot::http {
namespace {

bool lists_tag(std::string_view list, std::string_view tag, bool weak_too) {
  if (list == "*") return true;
  for (std::size_t at = list.find(tag); at != std::string_view::npos; at = list.find(tag, at + 1)) {
    if (weak_too || !list.substr(0, at).ends_with("W/")) return true;
  }
  return false;
}

}  // namespace

std::optional<Response> conditional_reply(const Request& request, std::string_view tag) {
  if (const std::string_view wanted = request.header("if-match"); !wanted.empty() && !lists_tag(wanted, tag, false))
    return error_response(412, {Blame::request, errc::wrong_state, "The file is not the one that If-Match names."});
  if (!lists_tag(request.header("if-none-match"), tag, true)) return std::nullopt;
  return Response{.status = 304, .headers = {{"ETag", std::string{tag}}}};
}

std::optional<ByteRange> wanted_range(const Request& request, std::string_view tag, std::int64_t size) {
  const std::string_view version = request.header("if-range");
  return version.empty() || version == tag ? parse_range(request.header("range"), size) : std::nullopt;
}

}  // namespace backlot::http
