#pragma once

#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

struct Strides {
  std::int64_t time = 1;
  std::int64_t space = 1;
};

/// Of x [frame, channel, y, x] with a weight [out, in, time, y, x], in float32. An output frame reads the frames up to
/// its own, with zeros before the first. Space is not padded.
///
/// On a GPU it runs on tensor cores and keeps nearly float32's accuracy: each side is split into its TF32 part and the
/// rest, and three of the four products are summed.
Tensor causal_convolution(const Tensor& x, const Tensor& weight, Strides strides);

}  // namespace backlot::tensor
