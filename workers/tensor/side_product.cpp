#include "workers/tensor/side_product.hpp"

#include <numbers>

#include <ATen/ops/cat.h>

#include "workers/tensor/float8.hpp"
#include "workers/tensor/int8.hpp"
#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

/// Most CPUs have no 16-bit products.
Tensor for_product(const Tensor& x) { return x.is_cpu() ? x.to(at::kFloat) : x; }

/// Asked to add a product to a tensor, cuBLAS may round it first. So the two are one, with `both` weights side by side.
Tensor joined_product(const Tensor& x, const Tensor& side_x, const Tensor& both) {
  return for_product(at::cat({x, side_x}, 1)).mm(both.t());
}

/// A product of e4m3 values always comes rounded to bf16. So it is made too small by a factor that is no power of two:
/// scaled back while the side is added, it lies between bf16's values again, and the side can tip its rounding.
Tensor float8_product_beside(const Operand& x, const Operand& weight, const Side& side) {
  constexpr double factor = std::numbers::phi;
  return for_product(float8_product(x, {weight.values, weight.scales / factor}))
      .addmm_(for_product(side.x), for_product(side.weight).t(), factor);
}

Tensor int8_product_beside(const Operand& x, const Operand& weight, const Side& side) {
  return int8_product(x, weight, {at::kFloat}).add_(for_product(side.x).mm(for_product(side.weight).t()));
}

}  // namespace

Tensor side_product(const Operand& x, const Operand& weight, const Side& side, bool gated) {
  constexpr at::ScalarType type = at::kBFloat16;
  const at::ScalarType own = weight.values.scalar_type();
  const bool chosen = comes_first(Operation::side_product, Kernel::hopper);
  if (chosen && side.x.is_cuda() && side.x.scalar_type() == type && x.values.is_contiguous()) {
    Tensor out = side.x.new_empty({x.values.size(0), weight.values.size(0) / (gated ? 2 : 1)});
    const Tensor side_x = side.x.contiguous();
    const cuda::SideProduct job{.rounding = static_cast<cuda::Rounding>(x.rounding()),
                                .swiglu = gated,
                                .rows = size(x.values, 0),
                                .depth = size(x.values, 1),
                                .outputs = size(weight.values, 0),
                                .rank = size(side_x, 1),
                                .x = data(x.values, own),
                                .x_scales = floats(x.scales),
                                .weight = data(weight.values, own),
                                .weight_scales = floats(weight.scales),
                                .side_x = data(side_x, type),
                                .side_weight = data(side.weight, type),
                                .out = data(out, type)};
    if (launched(job, out)) return out;
  }
  return plain::side_product(x, weight, side, gated);
}

Operand plain::rounded(const Tensor& x, Rounding rounding) {
  if (rounding == Rounding::none) return {x};
  return rounding == Rounding::int8 ? plain::to_int8(x) : plain::to_float8(x);
}

Tensor plain::side_product(const Operand& x, const Operand& weight, const Side& side, bool gated) {
  constexpr std::int64_t rows_at_once = 8192;  // They are copied, or their sums are wide.
  const Rounding rounding = x.rounding();
  const Tensor both = rounding == Rounding::none ? for_product(at::cat({weight.values, side.weight}, 1)) : Tensor{};
  Tensor out = side.x.new_empty({x.values.size(0), weight.values.size(0) / (gated ? 2 : 1)});
  for (std::int64_t first = 0; first < out.size(0); first += rows_at_once) {
    const auto part = [&](const Tensor& all) {
      return all.defined() ? all.slice(0, first, first + rows_at_once) : all;
    };
    const auto beside = rounding == Rounding::int8 ? int8_product_beside : float8_product_beside;
    const Tensor sums = both.defined() ? joined_product(part(x.values), part(side.x), both)
                                       : beside({part(x.values), part(x.scales)}, weight, {part(side.x), side.weight});
    part(out).copy_(gated ? tensor::swiglu(sums) : sums);
  }
  return out;
}

}  // namespace backlot::tensor
