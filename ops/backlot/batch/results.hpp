#pragma once

#include "ops/backlot/batch/ledger.hpp"

namespace backlot::client {

/// How one row of the sheet stands in this run.
struct RowState {
  enum class Stage {
    unordered,
    ordered,
    made,  ///< Its video is finished, and its files are still to be saved.
    saved,
    failed,
    cancelled,
  };

  const SheetRow* row = nullptr;
  std::string take;
  std::string stem;
  Stage stage = Stage::unordered;
  bool is_from_earlier_run = false;  ///< If it turns out to have failed, this run tries again.
  std::string video;
  std::string error;
};

/// The text of results.csv.
std::string results_table(const Sheet& sheet, const std::vector<RowState>& rows, const Ledger& ledger);

}  // namespace backlot::client
