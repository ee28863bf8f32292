#pragma once

#include <utility>

#include "workers/tensor/kernel_choice.hpp"
#include "workers/tensor/tensor.hpp"

/// Dense attention. Long sequences of 16-bit values on a GPU go to the kernels that were chosen for it.
namespace backlot::tensor {

enum class Mask { none, causal };

/// How often a length comes back. A kernel that must first plan for each length is worth that only if it is often.
enum class Recurs { often, seldom };

/// Attention within each sequence of [batch, rows, query | key | value heads, head size], as [batch · rows, channels].
Tensor attention(const Tensor& qkv, std::int64_t query_heads, Mask mask, Recurs length = Recurs::often);

/// The same by one kernel, unmasked and with as many heads of each kind. Undefined where that does not fit.
Tensor attention_by(Kernel kernel, const Tensor& qkv);

/// For one sequence of queries and another of keys and values, each [rows, heads, head size].
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v);

/// With each query's log of its summed exponentials, [rows, heads] in float32, by which results over parts of the keys
/// can be merged. The result is [rows, heads, head size]. It is for few queries.
std::pair<Tensor, Tensor> attention_with_totals(const Tensor& q, const Tensor& k, const Tensor& v);

}  // namespace backlot::tensor
