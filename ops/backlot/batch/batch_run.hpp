#pragma once

#include "ops/backlot/batch/sheet.hpp"
#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

/// Orders the rows that `output` lacks, follows them, and saves each as it finishes. Returns 0 if all are there, and
/// otherwise 1. Throws Interrupted or a Failure, after it has brought results.csv up to date.
int run_batch(const Sheet& sheet, const std::filesystem::path& output, const Endpoint& endpoint);

}  // namespace backlot::client
