#include "workers/tensor/layers.hpp"

#include <utility>

#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>
#include <ATen/ops/_scaled_dot_product_flash_attention.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/scaled_dot_product_attention.h>

namespace backlot::tensor {
namespace {

/// Our kernels need this many to fill a GPU, and cuDNN to repay preparing itself for each new length.
constexpr std::int64_t many_rows = 1024;

/// Most CPUs have no 16-bit products, and ATen's stand-in is many times slower than widening. A GPU's products also
/// accumulate in float32 and round once.
bool must_widen(const Tensor& x) { return x.is_cpu() && x.element_size() == 2; }

Tensor wide(const Tensor& x) { return x.defined() ? x.to(at::kFloat) : x; }

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) {
  if (must_widen(q)) return attend(wide(q), wide(k), wide(v), causal).to(q.scalar_type());
  const std::int64_t head_size = q.size(3);
  const bool tensor_cores = q.is_cuda() && q.element_size() == 2 && head_size % 8 == 0 && head_size <= 128;
  if (!tensor_cores) return at::scaled_dot_product_attention(q, k, v, {}, 0, causal, {}, q.size(1) != k.size(1));
  if (causal || q.size(2) < many_rows) {
    return std::get<0>(at::_scaled_dot_product_flash_attention(q, k, v, 0.0, causal));
  }
  return std::get<0>(at::_scaled_dot_product_cudnn_attention(q, k, v, {}, /*compute_log_sumexp=*/false));
}

}  // namespace

Linear Linear::load(const Weights& weights, std::int64_t in, std::int64_t out, Bias bias) {
  return {weights.load("weight", {out, in}), bias == Bias::yes ? weights.load("bias", {out}) : Tensor{}};
}

void Linear::round_to_float8() {
  Operand rounded = to_float8(weight);
  weight = std::move(rounded.values);
  scales = std::move(rounded.scales);
}

Tensor Linear::of(const Operand& x) const {
  if (!x.is_float8()) return (*this)(x.values);
  const Tensor product = float8_product(x, {weight, scales});
  return bias.defined() ? product.add_(bias) : product;
}

Tensor Linear::operator()(const Tensor& x) const {
  if (scales.defined()) return of(to_float8(x));
  if (must_widen(x)) return at::linear(wide(x), wide(weight), wide(bias)).to(x.scalar_type());
  return at::linear(x, weight, bias);
}

void Linear::add_to(const Tensor& sum, const Tensor& x) const {
  if (must_widen(x) || bias.defined() || scales.defined()) {
    sum.add_((*this)(x));
  } else {
    sum.addmm_(x, weight.t());
  }
}

Tensor FeedForward::operator()(const Operand& x) const {
  if (down.scales.defined()) return down.of(swiglu_to_float8(up.of(x)));
  const Tensor fused = x.values.size(0) >= many_rows ? fused_swiglu_product(x.values, up.weight, up.bias) : Tensor{};
  return down(fused.defined() ? fused : swiglu(up.of(x)));
}

Tensor attention(const Tensor& qkv, std::int64_t query_heads, Mask mask) {
  const std::int64_t key_heads = (qkv.size(2) - query_heads) / 2;
  if (mask == Mask::none && key_heads == query_heads && qkv.size(1) >= many_rows) {
    if (Tensor fused = fused_attention(qkv); fused.defined()) return fused;
  }
  const auto parts = qkv.transpose(1, 2).split_with_sizes({query_heads, key_heads, key_heads}, 1);
  const Tensor result = attend(parts[0], parts[1], parts[2], mask == Mask::causal);
  return result.transpose(1, 2).contiguous().view({qkv.size(0) * qkv.size(1), -1});
}

Tensor angles(const Tensor& positions, std::int64_t count, double theta) {
  const Tensor exponents = at::arange(count, positions.options().dtype(at::kDouble)) / -static_cast<double>(count);
  return (positions.to(at::kFloat).unsqueeze(2) * at::pow(theta, exponents).to(at::kFloat)).flatten(1);
}

void Residual::add(Tensor branch, Tensor gate) {
  value();
  pending_ = {std::move(branch), std::move(gate)};
}

Tensor Residual::norm(const RmsNorm& norm, const Modulation& modulation) {
  return norm_modulate(x_, std::exchange(pending_, {}), norm, modulation, classes_, type_);
}

Operand Residual::operand(const RmsNorm& norm, const Modulation& modulation, bool float8) {
  if (!float8) return {this->norm(norm, modulation)};
  return norm_to_float8(x_, std::exchange(pending_, {}), norm, modulation, classes_, type_);
}

const Tensor& Residual::value() {
  if (pending_.branch.defined()) gated_residual(x_, std::exchange(pending_, {}), classes_);
  return x_;
}

}  // namespace backlot::tensor
