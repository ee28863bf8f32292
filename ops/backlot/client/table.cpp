#include "ops/backlot/client/table.hpp"

#include <fmt/chrono.h>

#include "scheduler/base/json.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

std::string utc(std::time_t seconds) { return fmt::format("{:%FT%TZ}", fmt::gmtime(seconds)); }

std::string formatted(const Json& row, const Column& column) {
  const Json::json_pointer path{"/" + column.field};
  const Json value = row.contains(path) ? row[path] : Json{};
  if (column.format == Format::indented) return std::string(2 * row.value("depth", std::size_t{0}), ' ') + cell(value);
  if (column.format == Format::plain || !value.is_number()) return cell(value);
  if (column.format == Format::time) return utc(value.get<std::time_t>() / 1000);
  if (column.format == Format::unix_time) return utc(value.get<std::time_t>());
  return value == 0 ? "-" : fmt::format("{:.2f} GiB", value.get<double>() / (1 << 30));
}

std::size_t characters(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void print_table(const Json& rows, const std::vector<Column>& columns) {
  std::vector<std::string> lines(rows.size() + 1);
  for (const Column& column : columns) {
    std::vector<std::string> cells{column.field.substr(column.field.rfind('/') + 1)};
    for (char& letter : cells.front()) letter = static_cast<char>(std::toupper(letter));
    for (const Json& row : rows) cells.push_back(formatted(row, column));
    const std::size_t width = characters(std::ranges::max(cells, {}, characters)) + 2;
    for (std::size_t i = 0; i < lines.size(); ++i)
      lines[i] += cells[i] + std::string(width - characters(cells[i]), ' ');
  }
  for (const std::string& line : lines) fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
}

/// An object's members get a line each.
void print_field(std::FILE* stream, const std::string& name, const Json& value) {
  if (value.is_object()) {
    for (const auto& [part, member] : value.items()) print_field(stream, fmt::format("{}.{}", name, part), member);
    return;
  }
  const bool is_time = value.is_number() && name.ends_with("_at");
  fmt::print(stream, "{:<20} {}\n", printable(name), is_time ? utc(value.get<std::time_t>()) : cell(value));
}

}  // namespace

std::string cell(const Json& value) {
  if (value.is_null()) return "-";
  return printable(value.is_string() ? value.get<std::string>() : to_text(value));
}

void print_answer(const Json& answer, const std::vector<Table>& tables) {
  // A list begins with its headings, and anything else with its fields.
  const bool is_list = tables.size() == 1 && tables.front().field == "data";
  if (is_list) print_table(answer.value("data", Json::array()), tables.front().columns);
  for (const auto& [name, value] : answer.items()) {
    if (value.is_array() || (is_list && value.is_null())) continue;
    print_field(is_list ? stderr : stdout, name, value);
  }
  if (is_list) return;
  for (const Table& table : tables) {
    if (tables.size() > 1) fmt::print("\n");
    print_table(answer.value(table.field, Json::array()), table.columns);
  }
}

}  // namespace backlot::client
