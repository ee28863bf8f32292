#include "workers/tensor/heads.hpp"

#include <ATen/ops/cat.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {

void norm_across_heads(const Tensor& x, const Tensor& weights, double epsilon, const Tensor& angles) {
  if (x.is_cuda()) {
    const cuda::NormAcrossHeads job{.type = type_of(x.scalar_type()),
                                    .rows = size(x, 0),
                                    .parts = size(weights, 0),
                                    .stride = size(x, 1),
                                    .width = size(weights, 1),
                                    .head_size = size(x, 3),
                                    .x = data(x, x.scalar_type()),
                                    .weights = floats(weights),
                                    .epsilon = static_cast<float>(epsilon),
                                    .angles = floats(angles)};
    if (launched(job, x)) return;
  }
  plain::norm_across_heads(x, weights, epsilon, angles);
}

void gate_heads(const Tensor& x, const Tensor& logits) {
  if (x.is_cuda()) {
    const at::ScalarType type = x.scalar_type();
    const int heads = size(logits, 1);
    if (launched(
            cuda::GateHeads{type_of(type), size(x, 0), heads, size(x, 1) / heads, data(x, type), data(logits, type)},
            x))
      return;
  }
  plain::gate_heads(x, logits);
}

void plain::norm_across_heads(const Tensor& x, const Tensor& weights, double epsilon, const Tensor& angles) {
  const Tensor normed = x.narrow(1, 0, weights.size(0));
  Tensor y = plain::norm_modulate(normed.flatten(2), {}, {weights, epsilon}, {}, {}, at::kFloat).view(normed.sizes());
  if (angles.defined()) {
    const auto halves = y.chunk(2, -1);
    const Tensor cos = angles.cos().view({x.size(0), 1, x.size(2), x.size(3) / 2});
    const Tensor sin = angles.sin().view_as(cos);
    y = at::cat({halves[0] * cos - halves[1] * sin, halves[1] * cos + halves[0] * sin}, -1);
  }
  normed.copy_(y);
}

void plain::gate_heads(const Tensor& x, const Tensor& logits) {
  x.unflatten(1, {logits.size(1), -1}).mul_(2 * logits.to(at::kFloat).sigmoid().unsqueeze(2));
}

}  // namespace backlot::tensor
