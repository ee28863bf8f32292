#pragma once

#include <cstdint>

#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// What a rank needs on its GPU beside the weights.
struct WorkingMemory {
  /// More than the longest clip on the largest canvas takes, with a prompt of 20,000 tokens.
  static constexpr std::int64_t row_ceiling = 1 << 17;

  /// More than the most references take. On one rank, the attention kernels' 32-bit indices end just above it.
  static constexpr std::int64_t reference_row_ceiling = 3 << 18;

  std::int64_t caches = 0;
  std::int64_t per_row = 0;  ///< Of this rank's share.
  std::int64_t most_rows = row_ceiling;

  static WorkingMemory of(const ModelConfig& config, bool sparse, std::int64_t bytes_per_value, int ranks);

  std::int64_t for_rows(std::int64_t rows, int ranks) const { return caches + per_row * rows / ranks; }
  /// For any without references.
  std::int64_t for_any_clip(int ranks) const { return for_rows(row_ceiling, ranks); }
  std::int64_t rows_that_fit(std::int64_t available, int ranks) const;
};

}  // namespace backlot::h3
