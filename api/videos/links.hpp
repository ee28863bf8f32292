#pragma once

#include <chrono>
#include <ctime>
#include <string>
#include <string_view>

#include "api/access/gate.hpp"
#include "scheduler/job/job.hpp"

/// Links that open one finished video without an API key.
namespace backlot {

/// The most that S3 allows, since a webhook may carry a link for days.
inline constexpr std::chrono::days link_lifetime{7};

/// The path and query of a link that works for `link_lifetime` from `now`. If a stored key's holder is its `reader`,
/// it also ends when that secret does. A token's link ends with the token.
std::string link_path(const Job& job, std::time_t now, const KeySecret& reader = {});

/// The id of the key that a link was made for. Empty if it names none.
std::string key_of_link(std::string_view token);

enum class LinkState { valid, expired, wrong };

/// `key` is the one that the token names, as it is now.
LinkState check_link(const Job& job, std::string_view token, std::time_t now, const std::optional<ApiKey>& key = {});

}  // namespace backlot
