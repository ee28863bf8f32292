#include "scheduler/base/csv_line.hpp"

namespace backlot {
namespace {

/// A spreadsheet that expects another delimiter ignores our quotes, and begins a cell after each of its own.
std::string without_formulas(std::string_view text) {
  std::string safe;
  bool may_begin_cell = true;
  for (const char letter : text) {
    if (may_begin_cell && std::string_view{"=+-@"}.find(letter) != std::string_view::npos) safe += '\'';
    safe += letter;
    const bool is_passed_over = letter == ' ' || letter == '"';
    if (!is_passed_over) may_begin_cell = std::string_view{";\t\r\n"}.find(letter) != std::string_view::npos;
  }
  return safe;
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",;\t\r\n\"") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != &cells.front()) line += ',';
    line += csv_cell(without_formulas(cell));
  }
  return line + "\r\n";
}

// Excel takes a file for UTF-8 only if it has the mark.
std::string csv_headings(const std::vector<std::string>& headings) { return "\uFEFF" + csv_line(headings); }

}  // namespace backlot
