#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

struct KeyOptions {
  std::string name;
  bool admin = false;
  double weight = 1;
  std::string max_priority = "normal";
  int max_queued = 0;
  std::optional<std::uint64_t> max_asset_bytes;
  int max_running = 0;
  int requests_per_minute = 0;
  bool block_on_json = false;
  std::string webhook_url;
};

struct AdminOptions {
  Endpoint endpoint{.url = "http://127.0.0.1:8000"};
  std::string subject;
  std::string action = "list";
  std::string id;
  std::string value;   ///< For `jobs priority`.
  std::string tenant;  ///< Of a new key, or of the jobs to list.
  KeyOptions key;      ///< For `keys create`.

  // For lists.
  std::string state;
  std::string priority;
  std::string profile;
  std::string search;
  std::string range;  ///< For `queue trend`.
  std::string after;
  int limit = 20;

  // For `hosts drain`.
  bool wait = false;
  bool absent = false;

  bool yes = false;  ///< For `jobs cancel` and `jobs retry` by filter.
  bool json = false;
};

/// Calls one of a server's admin routes, and prints the answer. Throws a Failure if it is refused.
int admin(const AdminOptions& options);

}  // namespace backlot::client
