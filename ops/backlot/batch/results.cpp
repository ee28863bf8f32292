#include "ops/backlot/batch/results.hpp"

#include <fmt/format.h>

#include "ops/backlot/batch/csv.hpp"
#include "scheduler/base/csv_line.hpp"

namespace backlot::client {

std::string results_table(const Sheet& sheet, const std::vector<RowState>& rows, const Ledger& ledger) {
  constexpr std::array statuses{"unfinished", "unfinished", "unfinished", "completed", "failed", "cancelled"};
  Cells headings{"row", "name", "status", "file", "other_files", "video_id", "seed", "error", "warnings", "prompt"};
  headings.insert(headings.end(), sheet.note_headings.begin(), sheet.note_headings.end());
  std::string table = csv_headings(headings);
  for (const RowState& state : rows) {
    const SheetRow& row = *state.row;
    const Clip clip = state.stage == RowState::Stage::saved ? ledger.take(state.take).clip.value() : Clip{};
    std::vector<std::string> files;
    files.reserve(clip.files.size());
    for (const Deliverable& file : clip.files) files.push_back(state.stem + file.suffix);
    if (files.empty()) files.emplace_back();
    Cells cells{std::to_string(row.number),
                row.name,
                statuses.at(static_cast<std::size_t>(state.stage)),
                files.front(),
                fmt::format("{}", fmt::join(files.begin() + 1, files.end(), " ")),
                state.video,
                clip.seed,
                state.error,
                clip.warnings,
                row.request.value("prompt", "")};
    for (const std::string& heading : sheet.note_headings)
      cells.push_back(row.notes.contains(heading) ? row.notes.at(heading) : "");
    table += csv_line(cells);
  }
  return table;
}

}  // namespace backlot::client
