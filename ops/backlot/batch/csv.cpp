#include "ops/backlot/batch/csv.hpp"

#include <memory>

#include <csv.h>

namespace backlot::client {
namespace {

void end_cell(void* text, std::size_t bytes, void* rows) {
  Cells& row = static_cast<std::vector<Cells>*>(rows)->back();
  row.push_back(bytes == 0 ? std::string{} : std::string{static_cast<const char*>(text), bytes});
}

void end_row(int /*terminator*/, void* rows) { static_cast<std::vector<Cells>*>(rows)->emplace_back(); }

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

}  // namespace

CsvRows parse_csv(std::string_view text, char delimiter, std::size_t most_rows) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner{&parser, &csv_free};
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, 1 << 16);

  CsvRows parsed{.rows = {{}}};
  for (const char& letter : text) {
    // A quote within a plain cell is just a quote. One that is left open would swallow the rows below it.
    csv_set_opts(&parser, CSV_REPALL_NL | (parser.quoted != 0 ? CSV_STRICT : 0));
    parsed.is_whole = csv_parse(&parser, &letter, 1, end_cell, end_row, &parsed.rows) == 1;
    if (!parsed.is_whole || parsed.rows.size() > most_rows) return parsed;
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  parsed.is_whole = csv_fini(&parser, end_cell, end_row, &parsed.rows) == 0;
  return parsed;
}

std::string csv_line(const Cells& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != &cells.front()) line += ',';
    const std::string text = without_formulas(cell);
    std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
    csv_write(quoted.data(), quoted.size(), text.data(), text.size());
    line += text.find_first_of(",;\t\r\n\"") == std::string::npos ? text : quoted;
  }
  return line + "\r\n";
}

}  // namespace backlot::client
