#pragma once

#include <chrono>
#include <string>

#include "api/http/message.hpp"
#include "storage/jobs/key_store.hpp"

/// The bodies of the routes for keys. Each throws a Failure for a field that is wrong or unknown.
namespace backlot {

struct NewKey {
  std::string tenant;
  KeySettings settings;
};

NewKey requested_key(const http::Request& request);
KeySettings requested_edit(const http::Request& request);
/// For how long a key's old secret is to work after a rotation.
std::chrono::milliseconds requested_overlap(const http::Request& request);

}  // namespace backlot
