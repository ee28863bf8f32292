#include "workers/tensor/float8.hpp"

#include <ATen/ops/_scaled_mm.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

std::optional<Operand> float8_by_kernel(const Tensor& x, Activation activation, cuda::SumScales scales = {}) {
  if (!x.is_cuda()) return std::nullopt;
  const Tensor rows = x.contiguous();
  Operand out = empty_operand(x, x.size(0), x.size(1) / (activation == Activation::swiglu ? 2 : 1), at::kFloat8_e4m3fn);
  const cuda::ToFloat8 job{.type = type_of(x.scalar_type()),
                           .activation = static_cast<cuda::Activation>(activation),
                           .rows = size(x, 0),
                           .width = size(out.values, 1),
                           .x = data(rows, x.scalar_type()),
                           .scales = scales,
                           .out = out.values.data_ptr(),
                           .out_scales = floats(out.scales)};
  return launched(job, x) ? std::optional{std::move(out)} : std::nullopt;
}

bool suits_libraries(const Operand& x, const Operand& weight) {
  return x.values.is_cuda() && x.values.size(0) > 0 && weight.values.size(0) % 16 == 0 &&
         weight.values.size(1) % 16 == 0;
}

/// cuBLASLt has scales by row only on Hopper, but one for the whole on any GPU. So it gets a scale of 1, and the real
/// ones follow. A bare sum stays under 448² times the depth, which bf16 holds.
Tensor bare_float8_product(const Operand& x, const Operand& weight) {
  const Tensor one = x.scales.new_ones({});
  return at::_scaled_mm(x.values, weight.values.t(), one, one, /*bias=*/{}, /*scale_result=*/{}, at::kBFloat16,
                        /*use_fast_accum=*/true);
}

Tensor wide_bias(const Tensor& bias) { return bias.defined() ? bias.to(at::kFloat) : bias; }

/// In place. `bias` is in float32.
Tensor with_scales(const Tensor& sums, const Operand& x, const Operand& weight, const Tensor& bias) {
  const cuda::FinishSums job{.type = cuda::Type::bfloat16,
                             .rows = size(sums, 0),
                             .width = size(sums, 1),
                             .sums = data(sums, at::kBFloat16),
                             .scales = scales_of(x, weight, bias),
                             .out = sums.data_ptr()};
  if (launched(job, sums)) return sums;
  const Tensor scaled = (sums * x.scales).mul_(weight.scales.t());
  return sums.copy_(bias.defined() ? scaled.add_(bias) : scaled);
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
  if (!suits_libraries(x, weight) || kernels_for(Operation::fp8_product).empty())
    return plain::float8_product(x, weight, bias);
  if (comes_first(Operation::fp8_product, Kernel::cublas))
    return with_scales(bare_float8_product(x, weight), x, weight, wide_bias(bias));
  const auto narrow_bias = bias.defined() ? std::optional{bias.to(at::kBFloat16)} : std::nullopt;
  return at::_scaled_mm(x.values, weight.values.t(), x.scales, weight.scales.view({1, -1}), narrow_bias,
                        /*scale_result=*/{}, at::kBFloat16, /*use_fast_accum=*/true);
}

Operand activated_float8_product(const Operand& x, const Operand& weight, const Tensor& bias, Activation activation) {
  if (!suits_libraries(x, weight) || !comes_first(Operation::fp8_product, Kernel::cublas))
    return activated_to_float8(float8_product(x, weight, bias), activation);
  // The kernel that rounds applies the scales too, which spares the widest product a pass.
  const Tensor sums = bare_float8_product(x, weight);
  const Tensor wide = wide_bias(bias);
  if (auto rounded = float8_by_kernel(sums, activation, scales_of(x, weight, wide))) return std::move(*rounded);
  return activated_to_float8(with_scales(sums, x, weight, wide), activation);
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
