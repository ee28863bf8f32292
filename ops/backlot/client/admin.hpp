#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ops/backlot/client/endpoint.hpp"

namespace backlot::client {

/// Only those that were given.
struct KeyOptions {
  std::optional<std::string> name;
  std::optional<std::string> role;
  std::optional<bool> admin;
  std::optional<double> weight;
  std::optional<std::string> max_priority;
  std::optional<int> max_queued;
  std::optional<std::uint64_t> max_asset_bytes;
  std::optional<int> max_running;
  std::optional<int> requests_per_minute;
  std::optional<int> monthly_gpu_seconds;
  std::optional<bool> block_on_json;
  std::optional<std::string> webhook_url;
  std::optional<double> overlap_hours;
};

struct UsageOptions {
  std::string start;
  std::string end;
  std::string period;
  std::string group_by;
  bool csv = false;

  bool operator==(const UsageOptions&) const = default;
};

struct AdminOptions {
  Endpoint endpoint{.url = "http://127.0.0.1:8000"};
  std::string subject;
  std::string action = "list";
  std::string id;
  std::string value;   ///< For `jobs priority`.
  std::string tenant;  ///< Of a new key, or of the jobs to list.
  KeyOptions key;
  UsageOptions usage;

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
