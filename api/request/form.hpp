#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace backlot {

using QueryPairs = std::vector<std::pair<std::string, std::string>>;

/// The names and values of a query string (without its '?') or of a URL-encoded form, in order, as UTF-8.
/// Throws a Failure that blames the request if they are not text, or if there are too many.
QueryPairs parse_query(std::string_view query);

/// One part of a multipart form. The views point into the body.
struct FormPart {
  std::string name;
  std::string_view content_type;
  bool is_file = false;
  std::string_view content;
};

std::vector<FormPart> parse_multipart(std::string_view body, std::string_view boundary);

}  // namespace backlot
