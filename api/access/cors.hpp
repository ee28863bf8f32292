#pragma once

#include <span>
#include <string>

#include "api/http/message.hpp"

/// What lets a browser show our replies to a page of another origin. `allowed` is --cors-origin, where "*" is any.
/// Nothing under /admin is ever open to one.
namespace backlot {

/// Spells an origin as browsers send it. Returns what is wrong with it, or else nothing.
std::string normalise_origin(std::string& origin);

/// Whether its page is allowed by name. "*" does not count.
bool is_from_named_origin(const http::Request& request, std::span<const std::string> allowed);

/// For any reply to the request.
decltype(http::Response::headers) cors_headers(const http::Request& request, std::span<const std::string> allowed);

bool is_preflight(const http::Request& request);
http::Response preflight_reply(const http::Request& request, std::span<const std::string> allowed);

Error origin_refusal(const http::Request& request);

}  // namespace backlot
