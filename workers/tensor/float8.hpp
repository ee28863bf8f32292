#pragma once

#include "workers/tensor/operand.hpp"
#include "workers/tensor/ops.hpp"

/// Products in 8 bits (e4m3), with a scale for each row of the input and for each output of the weights. As in
/// ops.hpp, each operation has a kernel and a plain form.
namespace backlot::tensor {

/// Each row's largest magnitude becomes the largest that the type has.
Operand to_float8(const Tensor& x);

/// Those of ops.hpp, but rounded straight to 8 bits. `type` is the branch's.
Operand activated_to_float8(const Tensor& x, Activation activation);
Operand norm_to_float8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                       const Tensor& classes, at::ScalarType type);

/// x · weightᵀ + bias in bf16. On a GPU it needs tensor cores for 8 bits: Ada, Hopper or later.
Tensor float8_product(const Operand& x, const Operand& weight, const Tensor& bias = {});

/// That product through an activation, and rounded to 8 bits again.
Operand activated_float8_product(const Operand& x, const Operand& weight, const Tensor& bias, Activation activation);

namespace plain {

Operand to_float8(const Tensor& x);
Operand activated_to_float8(const Tensor& x, Activation activation);
Operand norm_to_float8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                       const Tensor& classes, at::ScalarType type);
Tensor float8_product(const Operand& x, const Operand& weight, const Tensor& bias = {});

}  // namespace plain
}  // namespace backlot::tensor
