#pragma once

#include "workers/engine/group.hpp"
#include "workers/engine/layers.hpp"
#include "workers/engine/lru_cache.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/models/h3/schedule.hpp"

namespace backlot::h3 {

/// Every shift, scale and gate that the DiT uses during one schedule.
struct ModulationTable {
  Tensor blocks;  ///< [layer, step, shift₁ scale₁ gate₁ shift₂ scale₂ gate₂, row class, width]
  Tensor output;  ///< [step, shift scale, row class, width]

  std::int64_t bytes() const { return static_cast<std::int64_t>(blocks.nbytes() + output.nbytes()); }
};

/// The DiT's adaptive norms. They depend on the timestep alone, so they are tabulated for a schedule, and their weights
/// (24 GiB in the release) stay on the host. Each rank computes its share of the layers.
///
/// A pruned DiT's layers read a few coordinates from a table. Those need float32, so only the results are rounded.
class AdaLn {
public:
  static constexpr std::int64_t default_cache_bytes = std::int64_t{2} << 30;

  AdaLn(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group,
        std::int64_t cache_bytes = default_cache_bytes);

  /// Kept for next time, at the cost of the least recently used. The latest is kept whatever its size.
  ModulationTable table(const Schedule& schedule, const tensor::Updates& updates = {});

private:
  struct HostLinear {
    tensor::Fetch weight;
    tensor::Fetch bias;
  };

  /// [row class, step, time width]
  Tensor embed_time(const Schedule& schedule, const tensor::Updates& updates) const;
  ModulationTable tabulate(const Tensor& time) const;
  /// The table is linear in the weights, so updates to them need no pass over those.
  ModulationTable plus(const ModulationTable& table, const Tensor& time, const tensor::Updates& updates) const;

  DitConfig config_;
  const tensor::Group* group_;
  at::ScalarType type_;
  std::int64_t classes_;
  tensor::Linear time1_;
  tensor::Linear time2_;
  Tensor curve_;  ///< In the place of those two, if the DiT is pruned: [evenly spaced timestep, coordinate]
  std::vector<HostLinear> blocks_;
  HostLinear output_;
  tensor::LruCache<std::pair<Schedule, std::string>, ModulationTable> cache_;  ///< Also by the updates' digest.
};

}  // namespace backlot::h3
