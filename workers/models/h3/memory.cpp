#include "workers/models/h3/memory.hpp"

#include <algorithm>

#include "workers/models/h3/modulation.hpp"

namespace backlot::h3 {

WorkingMemory WorkingMemory::of(const ModelConfig& config, bool sparse, std::int64_t bytes_per_value, int ranks) {
  const DitConfig& dit = config.dit;
  // A block's activations as if all were alive at once, which leaves room for the allocator's gaps, for operands in
  // 8 bits and for step skipping's shortcut.
  const std::int64_t values = 8 * dit.width + 3 * dit.ffn_width + (sparse ? 9 : 8) * dit.heads * dit.head_size;
  // Sparse attention has a float for each head and pair of tiles. Those of a long sequence hold 48 rows or more.
  const std::int64_t score_bytes = sparse ? 4 * dit.heads * row_ceiling / (48 * 48) : 0;
  WorkingMemory working{2 * AdaLn::default_cache_bytes, values * bytes_per_value + score_bytes};
  if (!dit.takes_references || sparse) return working;

  // Half of the rows may be vision tokens, and in the text encoder every rank has them all.
  const std::int64_t text_values = (ranks + 10) * config.text.width + 3 * config.text.ffn_width / ranks;
  working.per_row = std::max(working.per_row, text_values * bytes_per_value * ranks / 2);
  working.most_rows = reference_row_ceiling;
  return working;
}

std::int64_t WorkingMemory::rows_that_fit(std::int64_t available, int ranks) const {
  return std::clamp<std::int64_t>((available - caches) / per_row * ranks, 0, most_rows);
}

}  // namespace backlot::h3
