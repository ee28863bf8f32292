#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scheduler/base/content.hpp"

namespace backlot {

using QueryPairs = std::vector<std::pair<std::string, std::string>>;

/// The names and values of a query string (without its '?') or of a URL-encoded form, in order, as UTF-8.
/// Throws a Failure that blames the request if they are not text, or if there are too many.
QueryPairs parse_query(std::string_view query);

/// One part of a multipart form.
struct FormPart {
  std::string name;
  std::string content_type;
  bool is_file = false;
  Content content;
};

std::vector<FormPart> parse_multipart(const Content& body, std::string_view boundary);

}  // namespace backlot
