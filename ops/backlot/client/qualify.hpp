#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

struct QualifyOptions {
  Endpoint endpoint;
  std::string file;              ///< If given, this is checked and nothing is requested.
  std::string profile;           ///< Empty: the server's default.
  std::optional<int> steps;      ///< Absent: the profile's own.
  std::string samples = "auto";  ///< "small", "both", or "auto": both unless the weights are random or a toy's.
  bool json = false;
  std::string output;  ///< If given, the small sample is kept here and the other beside it, even if they fail.
  std::string record;  ///< If given, the JSON report is also written here.
  std::string expect_gpus;
  std::string admin_key;  ///< Absent: the endpoint's key, which may be one.
  std::string source_revision;
  int retry_seconds = usual_retry_seconds;
};

/// Requests the samples, or takes a file, checks them and prints a report on stdout.
/// Returns 0 if every check passed, 130 after SIGINT, and otherwise 1. A request that fails is a failed check; only a
/// mistaken option or an output that cannot be written is thrown as a Failure.
int qualify(const QualifyOptions& options);

/// The same, with the report written to `out`.
int qualify(const QualifyOptions& options, std::ostream& out);

}  // namespace backlot::client
