#include "workers/tensor/attention.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>
#include <ATen/ops/_scaled_dot_product_flash_attention.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

bool suits_tensor_cores(const Tensor& q) {
  return q.is_cuda() && q.element_size() == 2 && q.size(-1) % 8 == 0 && q.size(-1) <= 128;
}

/// Each is [batch, heads, rows, head size].
struct HeadsApart {
  Tensor q;
  Tensor k;
  Tensor v;

  static HeadsApart of(const Tensor& qkv, std::int64_t query_heads) {
    const std::int64_t key_heads = (qkv.size(2) - query_heads) / 2;
    const auto parts = qkv.transpose(1, 2).split_with_sizes({query_heads, key_heads, key_heads}, 1);
    return {parts[0], parts[1], parts[2]};
  }
  static HeadsApart of(const Tensor& q, const Tensor& k, const Tensor& v) {
    const auto by_head = [](const Tensor& x) { return x.unsqueeze(0).transpose(1, 2); };
    return {by_head(q), by_head(k), by_head(v)};
  }
};

Tensor side_by_side(const Tensor& attended) { return attended.transpose(1, 2).contiguous().flatten(2).flatten(0, 1); }

/// Most CPUs have no 16-bit products, and on a GPU float32 stays clear of the kernels that are tried.
Tensor plain_attention(const HeadsApart& heads, Mask mask) {
  const auto& [q, k, v] = heads;
  const Tensor attended = at::scaled_dot_product_attention(q.to(at::kFloat), k.to(at::kFloat), v.to(at::kFloat), {}, 0,
                                                           mask == Mask::causal, {}, q.size(1) != k.size(1));
  return side_by_side(attended.to(q.scalar_type()));
}

Tensor attention_by_libtorch(Kernel kernel, const HeadsApart& heads, Mask mask) {
  const auto& [q, k, v] = heads;
  if (kernel == Kernel::flash)
    return side_by_side(std::get<0>(at::_scaled_dot_product_flash_attention(q, k, v, 0.0, mask == Mask::causal)));
  if (kernel != Kernel::cudnn) return {};
  return side_by_side(std::get<0>(at::_scaled_dot_product_cudnn_attention(q, k, v, {}, /*compute_log_sumexp=*/false)));
}

/// `packed` holds all three if they have as many heads and rows, and is otherwise undefined.
Tensor chosen_attention(const HeadsApart& heads, const Tensor& packed, Mask mask, Recurs length) {
  if (!suits_tensor_cores(heads.q)) return plain_attention(heads, mask);
  const bool is_long = mask == Mask::none && heads.q.size(2) >= many_rows;
  const bool half = heads.q.scalar_type() == at::kHalf;
  for (const Kernel kernel : kernels_for(half ? Operation::decoder_attention : Operation::attention)) {
    if ((!is_long && kernel != Kernel::flash) || (kernel == Kernel::cudnn && length == Recurs::seldom)) continue;
    Tensor out =
        is_long && packed.defined() ? attention_by(kernel, packed) : attention_by_libtorch(kernel, heads, mask);
    if (out.defined()) return out;
  }
  return plain_attention(heads, mask);
}

}  // namespace

Tensor attention_by(Kernel kernel, const Tensor& qkv) {
  if (!suits_tensor_cores(qkv)) return {};
  if (kernel == Kernel::cudnn || kernel == Kernel::flash)
    return attention_by_libtorch(kernel, HeadsApart::of(qkv, qkv.size(2) / 3), Mask::none);
  if (!qkv.is_contiguous()) return {};
  const at::ScalarType type = qkv.scalar_type();
  const Tensor out = qkv.new_empty({qkv.size(0) * qkv.size(1), qkv.size(2) / 3 * qkv.size(3)});
  const cuda::AttendRows job{.type = type_of(type),
                             .sequences = size(qkv, 0),
                             .length = size(qkv, 1),
                             .queries = size(qkv, 1),
                             .heads = size(qkv, 2) / 3,
                             .head_size = size(qkv, 3),
                             .qkv = data(qkv, type),
                             .out = data(out, type)};
  const bool done = kernel == Kernel::hopper ? launched(job, qkv) : launched(cuda::AttendRowsByCudnn{job}, qkv);
  return done ? out : Tensor{};
}

Tensor attention(const Tensor& qkv, std::int64_t query_heads, Mask mask, Recurs length) {
  return chosen_attention(HeadsApart::of(qkv, query_heads), qkv.size(2) == 3 * query_heads ? qkv : Tensor{}, mask,
                          length);
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v) {
  return chosen_attention(HeadsApart::of(q, k, v), {}, Mask::none, Recurs::often);
}

std::pair<Tensor, Tensor> attention_with_totals(const Tensor& q, const Tensor& k, const Tensor& v) {
  if (suits_tensor_cores(q) && std::ranges::count(kernels_for(Operation::attention), Kernel::flash) > 0) {
    const auto heads = HeadsApart::of(q, k, v);
    const auto results = at::_scaled_dot_product_flash_attention(heads.q, heads.k, heads.v);
    return {std::get<0>(results)[0].transpose(0, 1), std::get<1>(results)[0].t()};
  }
  const auto wide = HeadsApart::of(q.to(at::kFloat), k.to(at::kFloat), v.to(at::kFloat));
  const Tensor scores = wide.q.matmul(wide.k.mT()).div_(std::sqrt(q.size(2)));
  return {scores.softmax(-1).matmul(wide.v)[0].transpose(0, 1), scores.logsumexp(-1)[0].t()};
}

}  // namespace backlot::tensor
