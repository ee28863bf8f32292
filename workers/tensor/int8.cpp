#include "workers/tensor/int8.hpp"

#include <numbers>

#include <ATen/ops/_int_mm.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/kron.h>
#include <ATen/ops/ones.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

/// The sums of integers, in float32.
Tensor integer_product(const Tensor& x, const Tensor& weight) {
  const bool fits = x.is_cuda() && x.size(0) > 16 && weight.size(0) % 16 == 0 && weight.size(1) % 16 == 0;
  if (fits) return at::_int_mm(x, weight.t()).to(at::kFloat);
  return x.to(at::kFloat).mm(weight.to(at::kFloat).t());
}

}  // namespace

Tensor hadamard(std::int64_t size, at::Device device) {
  Tensor matrix = at::ones({1, 1}, device);
  const Tensor four = 0.5 - at::eye(4, device).flip(0);
  while (4 * matrix.size(0) <= size) matrix = at::kron(four, matrix);
  if (matrix.size(0) == size) return matrix;
  invariant(2 * matrix.size(0) == size, "a Hadamard matrix's size is a power of two");
  const Tensor two = at::ones({2, 2}, device);
  two[1][1].neg_();
  return at::kron(two / std::numbers::sqrt2, matrix);
}

std::int64_t run_for(std::int64_t width) {
  std::int64_t run = cuda::turned_run;
  while (width % run != 0) run /= 4;
  return run;
}

Tensor turned(const Tensor& x) {
  const std::int64_t run = run_for(x.size(-1));
  return x.to(at::kFloat).reshape({-1, run}).mm(hadamard(run, x.device())).view(x.sizes());
}

Operand to_int8(const Tensor& x) { return heads_to_int8({x.contiguous().unsqueeze(0)}, {}, {}); }

Operand norm_to_int8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType type) {
  if (x.is_cuda() && fits(norm.weight, x)) {
    const cuda::ResidualNorm job = norm_job(x, update, norm, modulation, classes, type);
    if (auto rounded = rounded_norm(job, x, at::kChar)) return std::move(*rounded);
  }
  return plain::norm_to_int8(x, update, norm, modulation, classes, type);
}

Operand heads_to_int8(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  if (const Tensor& fine = terms.fine; fine.is_cuda()) {
    Operand out = empty_operand(fine, fine.size(1), fine.size(0) * fine.size(2), at::kChar);
    const cuda::ToInt8 job{coarse_job(terms, gate, tile_of_row), out.values.data_ptr(), floats(out.scales)};
    if (launched(job, fine)) return out;
  }
  return plain::heads_to_int8(terms, gate, tile_of_row);
}

Tensor int8_product(const Operand& x, const Operand& weight, const Ending& ending) {
  if (x.values.is_cuda()) {
    Tensor out = x.values.new_empty({x.values.size(0), ending.width_of(weight)}, ending.type);
    const cuda::Int8Product job{.type = type_of(ending.type),
                                .activation = static_cast<cuda::Activation>(ending.activation),
                                .rows = size(x.values, 0),
                                .depth = size(x.values, 1),
                                .outputs = size(weight.values, 0),
                                .x = data(x.values, at::kChar),
                                .x_scales = floats(x.scales),
                                .weight = data(weight.values, at::kChar),
                                .weight_scales = floats(weight.scales),
                                .bias = floats(ending.bias),
                                .out = data(out, ending.type)};
    if (launched(job, out)) return out;
  }
  return plain::int8_product(x, weight, ending);
}

namespace plain {

Operand to_int8(const Tensor& x) {
  const Tensor wide = turned(x);
  const Tensor top = wide.abs().amax(1, /*keepdim=*/true).clamp_min_(cuda::least_top);
  return {wide.mul_(cuda::int8_max / top).round_().to(at::kChar), top / cuda::int8_max};
}

Operand norm_to_int8(const Tensor& x, const Update& update, const RmsNorm& norm, const Modulation& modulation,
                     const Tensor& classes, at::ScalarType /*type*/) {
  return plain::to_int8(plain::norm_modulate(x, update, norm, modulation, classes, at::kFloat));
}

Operand heads_to_int8(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  return plain::to_int8(gate.defined() ? plain::add_coarse(terms, gate.to(at::kFloat), tile_of_row)
                                       : terms.fine.transpose(0, 1).flatten(1));
}

Tensor int8_product(const Operand& x, const Operand& weight, const Ending& ending) {
  constexpr std::int64_t sums_at_once = 1 << 27;  // They take four bytes each.
  const std::int64_t rows_at_once = sums_at_once / weight.values.size(0);
  const std::int64_t rows = x.values.size(0);
  Tensor out = x.values.new_empty({rows, ending.width_of(weight)}, ending.type);
  for (std::int64_t first = 0; first < rows; first += rows_at_once) {
    const auto part = [&](const Tensor& all) { return all.slice(0, first, first + rows_at_once); };
    const Tensor sums = integer_product(part(x.values), weight.values).mul_(part(x.scales)).mul_(weight.scales.t());
    if (ending.bias.defined()) sums.add_(ending.bias);
    part(out).copy_(activated(sums, ending.activation));
  }
  return out;
}

}  // namespace plain
}  // namespace backlot::tensor
