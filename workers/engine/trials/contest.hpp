#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "workers/tensor/cuda/kernels.hpp"
#include "workers/tensor/kernel_choice.hpp"

/// Kernels are chosen by trial, since nobody may have run them on this GPU. In a contest, each candidate for an
/// operation gets a trial at the shapes that are served.
namespace backlot::tensor {

struct AttentionShape {
  std::int64_t sequences = 1;
  std::int64_t rows = 0;  ///< Of each.
  std::int64_t heads = 0;
  std::int64_t head_size = 0;
  std::vector<std::int32_t> tile_sizes;  ///< These three are as for Tiles. Empty: it is dense.
  std::int64_t prefix_tiles = 0;
  double sparsity = 0;
};

struct ProductShape {
  std::int64_t rows = 0;
  std::int64_t in = 0;
  std::int64_t out = 0;  ///< The weight's rows.
  cuda::Activation activation = cuda::Activation::none;
  bool biased = false;
  bool half = false;  ///< It is in float16, not bf16.
};

struct Contest {
  Operation operation = Operation::attention;
  std::vector<Kernel> candidates;  ///< From the one that is expected to win, to the one that is safest.
  AttentionShape attention;
  std::vector<ProductShape> products;
  cuda::Rounding rounding = cuda::Rounding::none;  ///< Of the products.
};

enum class Verdict {
  right,
  unfit,    ///< It is not made for these sizes, or this GPU.
  untried,  ///< Through no fault of its own, as when the GPU's memory is taken.
  wrong,
  failed,  ///< It reported an error, or crashed.
  hung,
};

struct KernelTrial {
  Kernel kernel = Kernel::hopper;
  Verdict verdict = Verdict::untried;
  double seconds = 0;  ///< For all of the contest's shapes, if it is right.
  std::string detail;  ///< For a person.

  bool is_faulty() const { return verdict >= Verdict::wrong; }
};

/// A trial for each candidate, in their order.
using Standings = std::vector<KernelTrial>;

/// The right ones, the fastest first, but `forced` before all. A later candidate must win clearly, so that like GPUs
/// choose alike. If none could be tried, it is the safest.
std::vector<Kernel> ranking(const Standings& standings, std::optional<Kernel> forced = {});

/// "hopper 7.12 ms, flash 13.5 ms, cudnn wrong". What is used comes first.
std::string summary(const Standings& standings, const std::vector<Kernel>& ranked);

std::string name_of(Operation operation);
std::string name_of(Kernel kernel);

BACKLOT_DECLARE_JSON(Operation);
BACKLOT_DECLARE_JSON(Kernel);
BACKLOT_DECLARE_JSON(Contest);
BACKLOT_DECLARE_JSON(KernelTrial);

}  // namespace backlot::tensor
