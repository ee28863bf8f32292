#pragma once

#include <chrono>
#include <ctime>
#include <string>
#include <string_view>

#include "scheduler/job/job.hpp"

/// Links that open one finished video without an API key.
namespace backlot {

/// The most that S3 allows, since a webhook may carry a link for days.
inline constexpr std::chrono::days link_lifetime{7};

/// The path and query of a link that works for `link_lifetime` from `now`.
std::string link_path(const Job& job, std::time_t now);

enum class LinkState { valid, expired, wrong };

LinkState check_link(const Job& job, std::string_view token, std::time_t now);

}  // namespace backlot
