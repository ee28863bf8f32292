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

}  // namespace backlot::client
