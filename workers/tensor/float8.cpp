#include "workers/tensor/float8.hpp"

#include <ATen/ops/_scaled_mm.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

std::optional<Operand> float8_by_kernel(const Tensor& x, Activation activation) {
  if (!x.is_cuda()) return std::nullopt;
  const Tensor rows = x.contiguous();
  Operand out = empty_operand(x, x.size(0), x.size(1) / (activation == Activation::swiglu ? 2 : 1), at::kFloat8_e4m3fn);
  const cuda::ToFloat8 job{.type = type_of(x.scalar_type()),
                           .activation = static_cast<cuda::Activation>(activation),
                           .rows = size(x, 0),
                           .width = size(out.values, 1),
                           .x = data(rows, x.scalar_type()),
                           .out = out.values.data_ptr(),
                           .out_scales = floats(out.scales)};
  return launched(job, x) ? std::optional{std::move(out)} : std::nullopt;
}

}  // namespace

Operand to_float8(const Tensor& x) {
  if (auto rounded = float8_by_kernel(x, Activation::none)) return std::move(*rounded);
  return plain::to_float8(x);
}

Operand activated_to_float8(const Tensor& x, Activation activation) {
  if (auto rounded = float8_by_kernel(x, activation)) return std::move(*rounded);
  return plain::activated_to_float8(x, activation);
}

Operand norm_to_float8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                       const Tensor& classes, at::ScalarType type) {
  if (x.is_cuda() && fits(norm.weight, x)) {
    const cuda::ResidualNorm job = norm_job(x, update, norm, modulation, classes, type);
    if (auto rounded = rounded_norm(job, x, at::kFloat8_e4m3fn)) return std::move(*rounded);
  }
  return plain::norm_to_float8(x, update, norm, modulation, classes, type);
}

Tensor float8_product(const Operand& x, const Operand& weight, const Tensor& bias) {
  const bool fits = x.values.size(0) > 0 && weight.values.size(0) % 16 == 0 && weight.values.size(1) % 16 == 0;
  if (!x.values.is_cuda() || !fits) return plain::float8_product(x, weight, bias);
  const auto narrow_bias = bias.defined() ? std::optional{bias.to(at::kBFloat16)} : std::nullopt;
  return at::_scaled_mm(x.values, weight.values.t(), x.scales, weight.scales.view({1, -1}), narrow_bias,
                        /*scale_result=*/{}, at::kBFloat16, /*use_fast_accum=*/true);
}

namespace plain {

Operand to_float8(const Tensor& x) {
  const Tensor wide = x.to(at::kFloat);
  const Tensor top = wide.abs().amax(1, /*keepdim=*/true).clamp_min_(cuda::least_top);
  return {(wide * (cuda::float8_max / top)).to(at::kFloat8_e4m3fn), top / cuda::float8_max};
}

Operand activated_to_float8(const Tensor& x, Activation activation) {
  return plain::to_float8(activated(x.to(at::kFloat), activation));
}

Operand norm_to_float8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                       const Tensor& classes, at::ScalarType /*type*/) {
  return plain::to_float8(plain::norm_modulate(x, update, norm, modulation, classes, at::kFloat));
}

Tensor float8_product(const Operand& x, const Operand& weight, const Tensor& bias) {
  const Tensor sums = x.widened().mm(weight.widened().t());
  return (bias.defined() ? sums.add_(bias) : sums).to(at::kBFloat16);
}

}  // namespace plain
}  // namespace backlot::tensor
