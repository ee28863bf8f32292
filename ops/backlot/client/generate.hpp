#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

/// What is empty or absent is left to the server.
struct GenerateOptions {
  std::string prompt;
  bool enhance_prompt = false;
  std::string output;
  std::string size;
  std::optional<double> seconds;
  std::optional<int> steps;
  bool step_skipping = false;
  std::string sampler;
  std::optional<std::string> seed;  ///< As typed: the server judges it.
  std::string profile;
  // Each is a file, or whatever else a request's input may be.
  std::string first_frame;
  std::string last_frame;
  std::vector<std::string> references;
  std::string reference_resize_mode;
  std::vector<std::string> loras;   ///< NAME or NAME=SCALE.
  std::vector<std::string> fields;  ///< NAME=VALUE.
  int retry_seconds = usual_retry_seconds;
};

/// Throws a Failure for an input that should be a file and cannot be read.
void check_files(const GenerateOptions& options);

/// Orders one clip and saves it, reporting on stderr. Returns 0, or 130 once SIGINT has cancelled the job.
/// Throws a Failure if the output cannot be written, the request is refused or the job fails.
int generate(const Endpoint& endpoint, const GenerateOptions& options);

}  // namespace backlot::client
