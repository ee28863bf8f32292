#pragma once

#include "ops/backlot/batch/file_names.hpp"
#include "ops/backlot/batch/results.hpp"

/// Putting rows' files into the output folder.
namespace backlot::client {

/// Each row with its take, its stem, and the stage that the ledger and the folder show.
std::vector<RowState> starting_states(const Sheet& sheet, const Ledger& ledger, Stems& stems);

/// Saves the files that a made row lacks, under another stem if somebody else's file has its own. Returns why the
/// server would not give one, if so.
std::optional<Error> save_files(RowState& state, Ledger& ledger, Stems& stems, PatientClient& server);

/// Throws a Failure rather than replace a results.csv that is somebody else's.
void save_results(const std::string& table, Ledger& ledger);

}  // namespace backlot::client
