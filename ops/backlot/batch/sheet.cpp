#include "ops/backlot/batch/sheet.hpp"

#include <set>
#include <span>

#include <fmt/core.h>

#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "ops/backlot/batch/csv.hpp"
#include "ops/backlot/client/request_fields.hpp"
#include "ops/backlot/client/typed_text.hpp"

namespace backlot::client {
namespace {

constexpr std::size_t most_requests = 10'000;
constexpr std::size_t rows_searched_for_headings = 100;
constexpr std::string_view usual_delimiters = ",;\t";

/// What a column, or a key of a line, stands for.
struct Heading {
  explicit Heading(std::string_view typed)
      : text{stripped(typed)},
        field{field_named(text)},
        names_files{request::is_among(plain_name(text), "name file_name filename")},
        holds_notes{is_note(text)} {}

  bool is_known() const { return field || names_files || holds_notes; }
  bool is_prompt() const { return field && field->name == "prompt"; }

  std::string text;
  std::optional<RequestField> field;
  bool names_files;
  bool holds_notes;
};

/// A is 0, and AA is 26.
std::string column_letters(std::size_t index) {
  return (index < 26 ? "" : column_letters(index / 26 - 1)) + static_cast<char>('A' + index % 26);
}

bool is_blank(const Cells& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return stripped(cell).empty(); });
}

bool is_code_fence(std::string_view text) {
  return text.starts_with("```") || (text.size() >= 3 && text.find_first_not_of('~') == std::string_view::npos);
}

bool says_total(std::string_view text) {
  if (text.ends_with(':')) text.remove_suffix(1);
  return request::is_among(plain_name(text), "total totals subtotal grand_total sum");
}

/// Under a name, a row of totals has the count of the prompts.
bool is_row_of_totals(const std::string& name, const std::string& prompt) {
  return says_total(prompt) || (says_total(name) && prompt.find_first_not_of("0123456789") == std::string::npos);
}

/// With any delimiter, since the row may have been pasted from another sheet.
bool has_prompt_heading(const Cells& cells) {
  for (const std::string& cell : cells) {
    for (const char delimiter : usual_delimiters) {
      for (std::string_view rest = cell; !rest.empty();) {
        if (Heading{request::take_before(rest, delimiter)}.is_prompt()) return true;
      }
    }
  }
  return false;
}

struct Layout {
  char delimiter = 0;
  std::size_t heading_row = 0;
  std::ptrdiff_t known_headings = 0;
};

/// The headings are the row that has a prompt and the most other names of ours, with whichever delimiter gives that.
Layout find_layout(std::string_view text, std::string_view delimiters) {
  Layout best;
  std::size_t best_width = 0;
  for (const char delimiter : delimiters) {
    const std::vector<Cells> rows = parse_csv(text, delimiter, rows_searched_for_headings).rows;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::vector<Heading> headings{rows[index].begin(), rows[index].end()};
      if (std::ranges::none_of(headings, &Heading::is_prompt)) continue;
      const auto known = std::ranges::count_if(headings, &Heading::is_known);
      if (std::pair{known, headings.size()} <= std::pair{best.known_headings, best_width}) continue;
      // A single column does not show its delimiter, and any other may stand unquoted in its cells.
      best = {headings.size() == 1 ? '\0' : delimiter, index, known};
      best_width = headings.size();
    }
  }
  return best;
}

class SheetReader {
public:
  explicit SheetReader(const std::filesystem::path& path) : sheet_{.path = path} {}

  Sheet read() && {
    const std::string text = read_text_file(sheet_.path, "in a spreadsheet, choose Save As and then CSV UTF-8");
    const std::string extension = request::lowercase(sheet_.path.extension().string());
    sheet_.is_csv = !request::is_among(extension, ".jsonl .ndjson .json") && !request::trimmed(text).starts_with('{');
    sheet_.is_csv ? read_csv(text) : read_lines(text);
    refuse_mistakes(mistakes_);
    if (sheet_.rows.empty()) refuse_file("has no requests");
    return std::move(sheet_);
  }

private:
  [[noreturn]] void refuse_file(std::string_view why) const {
    throw Failure{Blame::request, errc::invalid_value, fmt::format("{} {}", sheet_.path.string(), why)};
  }

  void read_csv(std::string_view text) {
    std::string delimiters{usual_delimiters};
    // Excel takes this line for the delimiter, and does not count it.
    std::string_view rest = text;
    if (const std::string first = request::lowercase(request::take_before(rest, '\n'));
        first.size() > 4 && (first.starts_with("sep=") || (first.starts_with("\"sep=") && first.size() > 5))) {
      delimiters = first.substr(first.find('=') + 1, 1);
      text = rest;
    }
    const Layout layout = find_layout(text, delimiters);
    if (layout.known_headings == 0) {
      refuse_file(
          "has no column headed 'prompt'; put a row of headings above the requests, with commas, semicolons or "
          "tabs between them");
    }
    CsvRows table = parse_csv(text, layout.delimiter);
    if (!table.is_whole) {
      refuse_mistakes(
          {fmt::format("{}, column {}: its quotes do not match; put the whole cell in quotes, and double "
                       "each quote within it",
                       sheet_.place(static_cast<int>(table.rows.size())), column_letters(table.rows.back().size()))});
    }
    if (table.rows.size() <= layout.heading_row) refuse_file("has a title whose quotes do not match; remove it");
    require_title(std::span{table.rows}.first(layout.heading_row));
    const Cells& top = table.rows[layout.heading_row];
    const std::vector<Heading> headings{top.begin(), top.end()};
    for (std::size_t index = 0; index < table.rows.size(); ++index) {
      const Cells& cells = table.rows[index];
      if (is_blank(cells) || cells == top) continue;
      if (index < layout.heading_row) {
        ++sheet_.title_rows;
      } else {
        read_cells(static_cast<int>(index) + 1, headings, cells);
      }
    }
  }

  /// What stands above the headings is passed over, so it must not be requests under headings of their own.
  void require_title(std::span<const Cells> above) const {
    const auto headings = std::ranges::find_if(above, has_prompt_heading);
    if (headings == above.end() || std::all_of(headings + 1, above.end(), is_blank)) return;
    refuse_mistakes(
        {fmt::format("{}: it has the heading 'prompt', and so has row {}; put all the requests under one "
                     "row of headings, or remove this one if it is a title",
                     sheet_.place(static_cast<int>(headings - above.begin()) + 1), above.size() + 1)});
  }

  void read_cells(int number, const std::vector<Heading>& headings, const Cells& cells) {
    constexpr std::string_view formula_errors = "#NAME? #REF! #VALUE! #N/A #DIV/0! #NUM! #NULL! #ERROR! #SPILL!";
    if (is_code_fence(stripped(cells.front()))) {
      refuse_mistakes(
          {sheet_.place(number) + ": it is a Markdown code fence; remove it, and any text after the table"});
    }
    SheetRow row{.number = number};
    const std::size_t earlier_mistakes = mistakes_.size();
    for (std::size_t column = 0; column < cells.size(); ++column) {
      const std::string cell = stripped(cells[column]);
      if (cell.empty()) continue;
      if (column >= headings.size() || headings[column].text.empty()) {
        mistakes_.push_back(
            fmt::format("{}, column {}: {} has no heading; give it one, or put quotes around a cell that has the "
                        "delimiter in it",
                        sheet_.place(number), column_letters(column), quoted_start(cell)));
      } else if (headings[column].field && request::is_among(cell, formula_errors)) {
        note_mistake(row, headings[column], cell + " is a formula's error; correct the cell");
      } else {
        read_value(row, headings[column], cell);
      }
    }
    if (is_row_of_totals(row.name, row.request.value("prompt", ""))) {
      mistakes_.push_back(sheet_.place(number) +
                          ": it looks like a row of totals; remove it, or describe a video in it");
    }
    finish_row(std::move(row), earlier_mistakes);
  }

  void read_lines(std::string_view text) {
    for (int number = 1; !text.empty(); ++number) {
      const std::string line = stripped(request::take_before(text, '\n'));
      if (line.empty()) continue;
      const Json object = object_on(number, line);
      if (object.is_null()) continue;
      SheetRow row{.number = number};
      const std::size_t earlier_mistakes = mistakes_.size();
      for (const auto& [key, value] : object.items()) {
        if (!value.is_null()) read_value(row, Heading{key}, value);
      }
      finish_row(std::move(row), earlier_mistakes);
    }
  }

  /// Null after a mistake.
  Json object_on(int number, const std::string& line) {
    std::set<std::string> keys;
    const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
      if (depth > 8) throw std::runtime_error{"it is nested too deeply"};
      if (depth == 1 && event == Json::parse_event_t::key && !keys.insert(parsed.get<std::string>()).second)
        throw std::runtime_error{fmt::format("it has {} twice; keep one", quoted_start(parsed.get<std::string>()))};
      return true;
    };
    constexpr std::string_view form = R"(each line must be one whole JSON object, like {"prompt": "a red ball"})";
    std::string why{form};
    try {
      if (Json object = Json::parse(line, check); object.is_object()) return object;
    } catch (const Json::parse_error& error) {
      why = fmt::format("it stops being JSON at byte {}; {}", error.byte, form);
    } catch (const std::exception& error) {
      why = error.what();
    }
    mistakes_.push_back(fmt::format("{}: {}", sheet_.place(number), why));
    return {};
  }

  void read_value(SheetRow& row, const Heading& heading, const Json& value) {
    const auto as_text = [&] { return value.is_string() ? stripped(value.get<std::string>()) : to_text(value); };
    if (heading.field) {
      const bool is_entry = heading.field->kind == RequestField::Kind::metadata_entry;
      const auto [known, is_new] =
          sheet_.headings.try_emplace(is_entry ? "metadata." + heading.field->name : heading.field->name, heading.text);
      if (!is_new && known->second != heading.text) known->second = known->first;  // Several columns have it.
      try {
        add_value(row.request, *heading.field, value, sheet_.files, sheet_.place(row.number, heading.text));
      } catch (const Failure& failure) {
        note_mistake(row, heading, failure.what());
      }
    } else if (heading.names_files) {
      if (!row.name.empty()) note_mistake(row, heading, "it is a second name for the row's files; keep one");
      row.name = as_text();
    } else if (heading.holds_notes) {
      if (std::ranges::count(sheet_.note_headings, heading.text) == 0) sheet_.note_headings.push_back(heading.text);
      std::string& note = row.notes[heading.text];
      note += (note.empty() ? "" : "\n") + as_text();
    } else if (unknown_.insert(heading.text).second) {
      note_mistake(row, heading, unknown_field_advice(heading.text));
    }
  }

  void note_mistake(const SheetRow& row, const Heading& heading, std::string_view why) {
    mistakes_.push_back(fmt::format("{}: {}", sheet_.place(row.number, heading.text), why));
  }

  void finish_row(SheetRow row, std::size_t earlier_mistakes) {
    if (mistakes_.size() > earlier_mistakes) return;
    if (row.request.empty() && row.name.empty()) return;  // It has only notes.
    if (!row.request.contains("prompt")) {
      mistakes_.push_back(sheet_.place_of_param(row.number, "prompt") + ": it is empty; describe the video in it");
    }
    sheet_.rows.push_back(std::move(row));
    if (sheet_.rows.size() > most_requests) refuse_file("has more than 10,000 requests; split it");
  }

  Sheet sheet_;
  std::vector<std::string> mistakes_;
  std::set<std::string> unknown_;
};

}  // namespace

std::string Sheet::place(int row, std::string_view heading) const {
  std::string line = fmt::format("{}, {} {}", path.string(), is_csv ? "row" : "line", row);
  return heading.empty() ? line : fmt::format("{}, {} {}", line, is_csv ? "column" : "key", quoted_start(heading));
}

std::string Sheet::place_of_param(int row, const std::string& param) const {
  auto heading = headings.find(param);
  if (heading == headings.end()) heading = headings.find(param.substr(0, param.find_first_of(".[")));
  return place(row, heading == headings.end() ? param : heading->second);
}

Sheet read_sheet(const std::filesystem::path& path) { return SheetReader{path}.read(); }

}  // namespace backlot::client
