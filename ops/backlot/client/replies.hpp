#pragma once

#include <string>
#include <string_view>

#include "ops/backlot/client/http.hpp"
#include "scheduler/base/error.hpp"

/// Reading what a server answered.
namespace backlot::client {

/// The string at a pointer such as "/error/code".
std::string text_at(const nlohmann::json& json, const char* pointer, std::string_view otherwise = {});

/// Empty unless it is one of backlot's errors.
std::string code_in(const Reply& reply);

/// A message, which may be a sentence of the server's, and then a remark of ours.
std::string followed_by(std::string_view message, std::string_view remark);

/// Whether the same request may succeed later.
bool is_outage(const Reply& reply);

Error error_in(const Reply& reply, const Http& http);

}  // namespace backlot::client
