#pragma once

#include "workers/tensor/operand.hpp"

namespace backlot::tensor {

/// An adapter's product, in the type of the result.
struct Side {
  Tensor x;       ///< [rows, rank]
  Tensor weight;  ///< [outputs, rank]
};

/// x · weightᵀ + side.x · side.weightᵀ, through SwiGLU if it is `gated`. x and the weight are rounded alike.
///
/// The two products meet before anything is rounded, or a small side would be lost like an update that is merged.
/// Only Hopper has the kernel, for results in bf16.
Tensor side_product(const Operand& x, const Operand& weight, const Side& side, bool gated = false);

namespace plain {

/// As one side of a product.
Operand rounded(const Tensor& x, Rounding rounding);
Tensor side_product(const Operand& x, const Operand& weight, const Side& side, bool gated = false);

}  // namespace plain
}  // namespace backlot::tensor
