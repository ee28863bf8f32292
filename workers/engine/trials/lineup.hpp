#pragma once

#include "workers/engine/precision.hpp"
#include "workers/engine/trials/contest.hpp"

namespace backlot::tensor {

/// What one rank computes in a layer, for the model's usual clip.
struct ServedShapes {
  AttentionShape attention;  ///< With tiles, if it is sparse.
  std::vector<ProductShape> products;
  std::optional<AttentionShape> decoder_attention;
  std::vector<ProductShape> decoder_products;

  /// How many heads attend at once. In a group, a rank's go in two waves.
  static std::int64_t heads_at_once(std::int64_t heads, int ranks) {
    return ranks == 1 ? heads : (heads / ranks + 1) / 2;
  }
};

/// Which kernels may compete: `--kernels` and `--sparse-kernel`, checked against this machine.
struct Lineup {
  enum class Set { automatic, hopper, portable, plain };

  Set set = Set::automatic;
  std::optional<Kernel> sparse;
  bool on_hopper = false;
  bool with_nvidia = false;  ///< Its library is installed.

  /// Throws the group's Failure for what cannot be had. It creates no CUDA context.
  static Lineup of(const Parameters& parameters, const Precisions& precisions, bool on_gpu);

  std::vector<Contest> contests(const ServedShapes& shapes, const Precisions& precisions) const;
  std::vector<Kernel> candidates(Operation operation) const;
  /// What is used if it is right, whatever its time.
  std::optional<Kernel> forced(Operation operation) const;
};

}  // namespace backlot::tensor
