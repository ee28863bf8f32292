#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ops/backlot/client/input_files.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

struct SheetRow {
  int number = 0;    ///< As a spreadsheet or an editor shows it.
  std::string name;  ///< For its files. It may be empty.
  Json request = Json::object();
  std::map<std::string, std::string> notes;  ///< By their headings.
};

/// The requests of a CSV or JSON Lines file.
struct Sheet {
  std::filesystem::path path;
  bool is_csv = true;
  std::vector<SheetRow> rows;
  std::vector<std::string> note_headings;
  std::map<std::string, std::string> headings;  ///< What the file calls each field of a request.
  int title_rows = 0;                           ///< Above the headings, and not empty.
  InputFiles files{path.parent_path()};

  /// Like "shots.csv, row 7, column 'Seconds'". The heading may be empty.
  std::string place(int row, std::string_view heading = {}) const;
  /// The same for a server's `param`, such as "references[1]".
  std::string place_of_param(int row, const std::string& param) const;
};

/// Throws a Failure that names the row and the column of each mistake.
Sheet read_sheet(const std::filesystem::path& path);

}  // namespace backlot::client
