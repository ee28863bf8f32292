#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace backlot {

/// Whom some work is for. With no name it is the process's own.
struct Party {
  std::string name;
  bool is_tenant = true;  ///< If not it is a kind of caller, such as those without a key, and nobody gives way to it.

  auto operator<=>(const Party&) const = default;
};

/// Whether one party may come to hold `held` of something and leave `free`. It may have about nine times what it
/// leaves, so the first gets nine tenths and the next nine tenths of the rest. storage/redis/library/shares.lua has the
/// same rule.
constexpr bool is_within_share(std::int64_t held, std::int64_t free) { return free >= 0 && held <= 1 + 9 * free; }

}  // namespace backlot
