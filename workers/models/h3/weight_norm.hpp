#pragma once

#include "workers/engine/weights.hpp"
#include "workers/tensor/ops.hpp"

/// The audio VAE's convolutions.
namespace backlot::h3 {

/// Stored as a direction and, for each index of axis 0, a length.
inline Tensor normalised_weight(const tensor::Weights& weights, at::IntArrayRef shape) {
  const Tensor direction = weights.load("weight_v", shape);
  const Tensor length = weights.load("weight_g", {shape[0], 1, 1});
  return direction * (length / (direction * direction).sum({1, 2}, /*keepdim=*/true).sqrt());
}

inline tensor::Convolution load_convolution(const tensor::Weights& weights, at::IntArrayRef shape,
                                            std::int64_t dilation = 1) {
  return {normalised_weight(weights, shape), weights.load("bias", {shape[0]}), dilation};
}

}  // namespace backlot::h3
