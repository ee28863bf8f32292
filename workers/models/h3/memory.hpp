#pragma once

#include <cstdint>

#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// What a rank needs on its GPU beside the weights.
struct WorkingMemory {
  /// More than the longest clip on the largest canvas takes, with a prompt of 20,000 tokens.
  static constexpr std::int64_t row_ceiling = 1 << 17;

  std::int64_t caches = 0;
  std::int64_t per_row = 0;  ///< Of this rank's share.

  static WorkingMemory of(const DitConfig& dit, bool sparse, std::int64_t bytes_per_value);

  std::int64_t for_any_clip(int ranks) const { return caches + per_row * row_ceiling / ranks; }
  std::int64_t rows_that_fit(std::int64_t available, int ranks) const;
};

}  // namespace backlot::h3
