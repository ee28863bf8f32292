#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace backlot::client {

using Cells = std::vector<std::string>;

struct CsvRows {
  std::vector<Cells> rows;  ///< The empty ones too, so that they count as a spreadsheet does.
  bool is_whole = true;     ///< If not, the last row ends before a cell whose quotes do not match.
};

/// `text` ends its lines with "\n". With a `delimiter` of 0, each row is one cell.
CsvRows parse_csv(std::string_view text, char delimiter, std::size_t most_rows = SIZE_MAX);

}  // namespace backlot::client
