#pragma once

#include <string>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

struct BatchOptions {
  Endpoint endpoint{.url = "http://127.0.0.1:8000"};
  std::string action;  ///< run or cancel.
  std::string file;
  std::string output;
  bool dry_run = false;
};

/// `run` makes the rows of a sheet that the output folder lacks, and reports on stderr. It returns 0 if every row's
/// files are there, 1 if not, and 130 after SIGINT, which leaves the server working. `cancel` stops that work.
/// Throws a Failure for a mistake in the sheet, or if it cannot go on.
int batch(const BatchOptions& options);

}  // namespace backlot::client
