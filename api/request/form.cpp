#include "api/request/form.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "api/request/base64.hpp"
#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot {
namespace {

using namespace request;

void check_field_count(std::size_t count) {
  if (count < request_limits::form_fields) return;
  refuse(errc::invalid_form, "",
         fmt::format("a form or query may have at most {} fields", request_limits::form_fields));
}

std::string form_text(std::string_view escaped, std::string_view param) {
  std::string text{escaped};
  std::ranges::replace(text, '+', ' ');
  return require_utf8(decode_escapes(text), param);
}

/// A line of a multipart body that separates parts. Lines may end in a bare LF, as bodies built by hand often do.
struct Delimiter {
  std::int64_t start = 0;  ///< Of the line break before it, which is no part of the content.
  std::int64_t end = 0;    ///< After the line.
  bool is_last = false;
};

std::optional<Delimiter> find_delimiter(const Content& body, std::int64_t from, const std::string& marker) {
  constexpr std::int64_t longest_tail = 256;
  // A line that only begins like one costs a read, so there is a limit.
  for (std::size_t tries = 0; tries < request_limits::form_fields; ++tries) {
    const bool opens = from == 0 && body.read(0, std::ssize(marker)) == marker;
    const std::int64_t at = opens ? 0 : body.find("\n" + marker, std::max<std::int64_t>(0, from - 1)) + 1;
    if (at == 0 && !opens) break;
    from = at + std::ssize(marker);

    const std::string after = body.read(from, longest_tail);
    std::string_view rest = after;
    const std::string_view tail = trimmed(take_before(rest, '\n'));
    if (!tail.empty() && tail != "--") continue;
    const std::int64_t line_break = opens ? 0 : (at >= 2 && body.read(at - 2, 1) == "\r" ? 2 : 1);
    return Delimiter{at - line_break, from + std::ssize(after) - std::ssize(rest), !tail.empty()};
  }
  return std::nullopt;
}

FormPart parse_part(const Content& content) {
  FormPart part;
  const std::string start = content.read(0, request_limits::part_header_bytes + 256);
  std::string_view text = start;
  const std::size_t whole = text.size();
  for (std::string_view line; !(line = trimmed(take_before(text, '\n'))).empty();) {
    if (whole - text.size() > request_limits::part_header_bytes) {
      refuse(errc::invalid_form, "",
             fmt::format("the headers of a part may have at most {} bytes", request_limits::part_header_bytes));
    }
    const std::string header = lowercase(trimmed(take_before(line, ':')));
    const HeaderValue value{line};
    if (header == "content-disposition") {
      part.name = require_utf8(value.parameter("name").value_or(""), "");
      part.is_file = value.parameter("filename") || value.parameter("filename*");
    } else if (header == "content-type") {
      part.content_type = trimmed(line);
    } else if (header == "content-transfer-encoding" && value.word() != "binary" && !value.word().ends_with("bit")) {
      refuse(
          errc::invalid_form, part.name,
          fmt::format("a part has Content-Transfer-Encoding '{}'; send its bytes as they are", excerpt(value.word())));
    }
  }
  if (part.name.empty())
    refuse(errc::invalid_form, "", "a part of the form has no Content-Disposition header with a name");
  part.content = content.part(std::ssize(start) - std::ssize(text));
  return part;
}

}  // namespace

QueryPairs parse_query(std::string_view query) {
  QueryPairs pairs;
  while (!query.empty()) {
    std::string_view pair = take_before(query, '&');
    if (pair.empty()) continue;
    check_field_count(pairs.size());
    std::string name = form_text(take_before(pair, '='), "");
    std::string value = form_text(pair, name);
    pairs.emplace_back(std::move(name), std::move(value));
  }
  return pairs;
}

std::vector<FormPart> parse_multipart(const Content& body, std::string_view boundary) {
  if (boundary.empty()) {
    refuse(errc::invalid_form, "Content-Type",
           "the Content-Type of a multipart form needs a boundary; let the HTTP library set that header itself");
  }
  const std::string marker = fmt::format("--{}", boundary);
  std::optional<Delimiter> opening = find_delimiter(body, 0, marker);
  if (!opening) {
    refuse(errc::invalid_form, "Content-Type",
           fmt::format("the body does not have the boundary '{}' that its Content-Type names", excerpt(boundary)));
  }
  std::vector<FormPart> parts;
  while (!opening->is_last) {
    const std::optional<Delimiter> closing = find_delimiter(body, opening->end, marker);
    if (!closing) refuse(errc::invalid_form, "", "the multipart form is cut short: it has no closing boundary");
    check_field_count(parts.size());
    parts.push_back(parse_part(body.part(opening->end, closing->start - opening->end)));
    opening = closing;
  }
  return parts;
}

}  // namespace backlot
