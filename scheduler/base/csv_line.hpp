#pragma once

#include <string>
#include <vector>

namespace backlot {

/// A line with commas, in which a spreadsheet finds no formula.
std::string csv_line(const std::vector<std::string>& cells);

/// The first line of a file.
std::string csv_headings(const std::vector<std::string>& headings);

}  // namespace backlot
