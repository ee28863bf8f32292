#pragma once

#include <ATen/core/Generator.h>

#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

/// at::randn with a CPU's generator, bit for bit, and leaving it in the same state. Several threads share a large draw.
Tensor draw_normal(at::IntArrayRef shape, const at::Generator& generator);

}  // namespace backlot::tensor
