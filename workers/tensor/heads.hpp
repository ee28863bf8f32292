#pragma once

#include "workers/tensor/ops.hpp"

/// Fused operations, like those of ops.hpp, for an attention whose norms span all heads. Both work in place.
namespace backlot::tensor {

/// x is [rows, parts, heads, head size]. Each of its first one or two parts is normalised as a whole, times its row of
/// `weights` [one or two, channels] (float32). Then each head is turned by its own angles: they are
/// [rows, heads · head size / 2] in float32 and within ±π, or undefined.
void norm_across_heads(const Tensor& x, const Tensor& weights, double epsilon, const Tensor& angles);

/// Multiplies each head of x [rows, channels] by 2·sigmoid of its entry in `logits` [rows, heads].
void gate_heads(const Tensor& x, const Tensor& logits);

namespace plain {

void norm_across_heads(const Tensor& x, const Tensor& weights, double epsilon, const Tensor& angles);
void gate_heads(const Tensor& x, const Tensor& logits);

}  // namespace plain
}  // namespace backlot::tensor
