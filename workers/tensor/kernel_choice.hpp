#pragma once

#include <map>
#include <vector>

/// Which kernels this process uses for the heavy operations. A rank chooses them by trial, in workers/engine/trials.
namespace backlot::tensor {

enum class Operation {
  attention,          ///< Dense, in bf16.
  decoder_attention,  ///< Dense, in float16.
  sparse_attention,
  int8_attention,
  swiglu_product,
  fp8_product,
  int8_product,
  side_product,
};

enum class Kernel {
  hopper,        ///< Ours, with wgmma and TMA.
  portable,      ///< Ours, with mma.sync.
  nvidia,        ///< From the library that ops/build-nvidia-kernels makes.
  cudnn_ragged,  ///< One plan serves many lengths.
  cudnn,         ///< A plan for each length.
  flash,         ///< libtorch's FlashAttention-2.
  cublas,        ///< The bare product. What follows it is a pass of its own.
  row_scales,    ///< libtorch's FP8 product with a scale for each row. It is cuBLAS's only on Hopper.
};

struct KernelChoice {
  /// The best first. An operation takes the first that fits its sizes, and after the last it takes its plain form.
  std::map<Operation, std::vector<Kernel>> ranked;
  bool own_kernels = true;  ///< Without them, light operations take their plain forms too.

  /// Every kernel that a build has, in the order of what is expected of them. A process starts with this.
  static KernelChoice built_in();
};

/// Call it while no other thread runs an operation.
void use_kernels(KernelChoice choice);
const KernelChoice& kernels_in_use();

const std::vector<Kernel>& kernels_for(Operation operation);
/// Whether `kernel` is ranked, with nothing before it.
bool comes_first(Operation operation, Kernel kernel);

}  // namespace backlot::tensor
