#pragma once

#include "workers/tensor/ops.hpp"
#include "workers/tensor/sparse.hpp"

/// Attention with INT8 scores and FP8 values, after SageAttention2.
///
/// 1. Keys lose their mean, which the softmax ignores. It is taken over a sample of the rows.
/// 2. Each head of the queries and keys is turned by a Hadamard matrix, which the scores ignore too.
/// 3. They are rounded to INT8 with four scales for each tile: slot s has number s % 8 / 2.
/// 4. Values are rounded to e4m3, with a scale for each channel.
/// 5. A query's weights are rounded to e4m3 too, and the result is divided by the sum of the rounded ones.
namespace backlot::tensor {

/// qk_norm_rotate and then sparse_attention, for one sequence [rows, query | key | value heads, head size]. Tiles are
/// pooled and chosen before anything is rounded. If they are not sparse, there is no coarse term. The norm
/// has weights, and the rotation an entry for each row. Without a rotation, queries and keys are taken as they are.
///
/// The kernel is for Hopper, bf16 and heads of 128. The plain form is far slower than attention in 16 bits.
SparseTerms int8_attention(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation, const Tiles& tiles);

namespace plain {

SparseTerms int8_attention(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation, const Tiles& tiles);

}  // namespace plain
}  // namespace backlot::tensor
