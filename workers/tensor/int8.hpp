#pragma once

#include "workers/tensor/operand.hpp"
#include "workers/tensor/ops.hpp"
#include "workers/tensor/sparse.hpp"

/// Products in INT8, with a scale for each row of the input and for each output of the weights. As in ops.hpp, each
/// operation has a kernel and a plain form.
///
/// Both sides are first turned by the same orthogonal matrix. That leaves their product as it is, and spreads a loud
/// channel over many, so that it does not set a scale that is too coarse for the rest.
namespace backlot::tensor {

/// The Kronecker power of the 4x4 matrix with −½ on its anti-diagonal and ½ elsewhere, which is ComfyUI's. If `size` is
/// no power of 4, a 2x2 Hadamard matrix comes first. It is symmetric, and its own inverse.
Tensor hadamard(std::int64_t size, at::Device device);

/// How many channels are turned together: 256, or the largest power of 4 that divides the width.
std::int64_t run_for(std::int64_t width);

/// Multiplies each run of channels by that matrix, in float32.
Tensor turned(const Tensor& x);

/// Turns x. Each row's largest magnitude then becomes 127.
Operand to_int8(const Tensor& x);

/// norm_modulate and add_coarse, but rounded straight to INT8. Without a gate, the parts of the fine term are only put
/// side by side.
Operand norm_to_int8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type);
Operand heads_to_int8(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row);

/// What follows a product, before it is rounded to `type`.
struct Ending {
  at::ScalarType type = at::kBFloat16;
  Tensor bias;  ///< In float32, or undefined.
  Activation activation = Activation::none;

  std::int64_t width_of(const Operand& weight) const {
    return weight.values.size(0) / (activation == Activation::swiglu ? 2 : 1);
  }
};

/// x · weightᵀ
Tensor int8_product(const Operand& x, const Operand& weight, const Ending& ending);

namespace plain {

Operand to_int8(const Tensor& x);
Operand norm_to_int8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type);
Operand heads_to_int8(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row);
Tensor int8_product(const Operand& x, const Operand& weight, const Ending& ending);

}  // namespace plain
}  // namespace backlot::tensor
