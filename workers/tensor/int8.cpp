#include "workers/tensor/int8.hpp"

#include <numbers>

#include <ATen/ops/_int_mm.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/kron.h>
#include <ATen/ops/ones.h>

#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

/// Calls `fill` with runs of x's rows, and the same of the result. Their sums are wide, so not all are held at once.
template <class Fill>
Tensor in_runs(const Operand& x, const Operand& weight, const Ending& ending, const Fill& fill) {
  constexpr std::int64_t sums_at_once = 1 << 27;
  const Range rows{0, x.values.size(0)};
  const auto runs = static_cast<int>(rows.count * weight.values.size(0) / sums_at_once + 1);
  Tensor out = x.values.new_empty({rows.count, ending.width_of(weight)}, ending.type);
  for (int index = 0; index < runs; ++index) {
    const Range run = rows.share(index, runs);
    const auto part = [&](const Tensor& all) { return all.narrow(0, run.first, run.count); };
    fill(Operand{part(x.values), part(x.scales)}, part(out));
  }
  return out;
}

/// `sums` are in float32, and are overwritten.
void finish_plainly(const Tensor& sums, const Operand& x, const Operand& weight, const Ending& ending,
                    const Tensor& out) {
  sums.mul_(x.scales).mul_(weight.scales.t());
  if (ending.bias.defined()) sums.add_(ending.bias);
  out.copy_(plain::activated(sums, ending.activation));
}

/// Undefined where it does not fit, like the next.
Tensor int8_product_by_cublas(const Operand& x, const Operand& weight, const Ending& ending) {
  if (x.values.size(0) <= 16 || weight.values.size(0) % 16 != 0 || weight.values.size(1) % 16 != 0) return {};
  return in_runs(x, weight, ending, [&](const Operand& rows, const Tensor& out) {
    const Tensor sums = at::_int_mm(rows.values, weight.values.t());
    const cuda::FinishSums job{.integers = true,
                               .type = type_of(ending.type),
                               .activation = static_cast<cuda::Activation>(ending.activation),
                               .rows = size(out, 0),
                               .width = size(out, 1),
                               .sums = data(sums, at::kInt),
                               .scales = scales_of(rows, weight, ending.bias),
                               .out = data(out, ending.type)};
    if (!launched(job, out)) finish_plainly(sums.to(at::kFloat), rows, weight, ending, out);
  });
}

Tensor int8_product_on_hopper(const Operand& x, const Operand& weight, const Ending& ending) {
  const Tensor out = x.values.new_empty({x.values.size(0), ending.width_of(weight)}, ending.type);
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
  return launched(job, out) ? out : Tensor{};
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
  if (!x.values.is_cuda()) return plain::int8_product(x, weight, ending);
  for (const Kernel kernel : kernels_for(Operation::int8_product)) {
    const auto product = kernel == Kernel::hopper ? int8_product_on_hopper : int8_product_by_cublas;
    if (Tensor out = product(x, weight, ending); out.defined()) return out;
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
  const Tensor wide_weight = weight.values.to(at::kFloat).t();
  return in_runs(x, weight, ending, [&](const Operand& rows, const Tensor& out) {
    finish_plainly(rows.values.to(at::kFloat).mm(wide_weight), rows, weight, ending, out);
  });
}

}  // namespace plain
}  // namespace backlot::tensor
