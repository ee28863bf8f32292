#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

struct VideosOptions {
  Endpoint endpoint{.url = "http://127.0.0.1:8000"};
  int retry_seconds = usual_retry_seconds;
  std::string action;  ///< list, get, download or cancel.
  std::vector<std::string> ids;
  bool json = false;
  bool wait = false;

  // For list. The server judges them.
  std::string status;
  std::string model;
  std::string search;
  std::vector<std::string> metadata;  ///< KEY=VALUE.
  std::string created_after;
  std::string created_before;
  std::string order;
  std::optional<int> limit;

  // For download.
  std::string output;
  std::string variant;
  bool overwrite = false;
};

/// A tenant's work on its videos. An id that it cannot act on is reported, and the others still have their turn.
/// Returns 0, 1 if there was such an id, or 130 after SIGINT, which cancels nothing. Throws a Failure if it cannot go
/// on.
int videos(const VideosOptions& options);

}  // namespace backlot::client
