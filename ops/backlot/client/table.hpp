#pragma once

#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

/// JSON for a terminal. Control characters come out escaped, so that users' text cannot drive it.
namespace backlot::client {

enum class Format {
  plain,
  time,       ///< Milliseconds since the epoch, in UTC.
  unix_time,  ///< The same in seconds.
  bytes,
  indented,  ///< By the row's `depth`.
};

struct Column {
  Column(const char* field, Format format = Format::plain) : field{field}, format{format} {}

  std::string field;  ///< With slashes for one that is nested. Its last part is the heading.
  Format format;
};

struct Table {
  std::string field;  ///< Of the answer: an array of objects.
  std::vector<Column> columns;
};

std::string cell(const nlohmann::json& value);

/// Prints the fields that are not arrays, one on each line, and then the tables.
void print_answer(const nlohmann::json& answer, const std::vector<Table>& tables);

}  // namespace backlot::client
