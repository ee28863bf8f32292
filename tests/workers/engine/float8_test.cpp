#include "workers/tensor/float8.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/engine/kernel_check.hpp"
#include "workers/engine/layers.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {

using namespace tensor;

TEST_CASE("a row's largest value becomes 448, and the others keep three bits") {
  const Operand rounded = to_float8(at::tensor({-896.F, 2.F, 35.F, 0.F, 0.F, 0.F}).view({2, 3}));
  CHECK(rounded.values.to(at::kFloat).equal(at::tensor({-448.F, 1.F, 18.F, 0.F, 0.F, 0.F}).view({2, 3})));
  CHECK(rounded.scales[0].item<float>() == 2);
}

TEST_CASE("rounding to 8 bits hides no NaN or Inf") {
  const float bad = GENERATE(std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN());
  CHECK_FALSE(to_float8(at::tensor({1.F, bad}).view({1, 2})).widened().isfinite().all().item<bool>());
}

TEST_CASE("a product in 8 bits is as good for small rows and outputs as for large ones") {
  const at::Generator generator = at::detail::createCPUGenerator(1);
  const Tensor sizes = at::logspace(-6, 6, 48).unsqueeze(1);
  const Tensor x = (at::randn({48, 256}, generator) * sizes).to(at::kBFloat16);
  Linear linear{(at::randn({48, 256}, generator) * sizes).to(at::kBFloat16)};
  const auto levelled = [&] { return linear(x) / sizes / sizes.t(); };
  const Tensor wanted = levelled();
  linear.round_to(Rounding::float8, at::kBFloat16);

  // Three bits leave each factor off by 2.7% on average, and so a product by √2 times that.
  CHECK(distance(levelled(), wanted) == Approx(0.038).margin(0.004));
  CHECK(linear.weight.element_size() == 1);
}

TEST_CASE("the 8-bit kernels equal their plain forms", "[gpu]") {
  if (!have_kernels()) return;
  const std::int64_t before = kernel_launches();
  check_float8_kernels(open_device(0, 1));
  constexpr int roundings = 4;
  // cuBLAS's product has its scales applied by a kernel. Of the two side products, one ends in a SwiGLU.
  const int product = comes_first(Operation::fp8_product, Kernel::cublas) ? 1 : 0;
  const int side_products = comes_first(Operation::side_product, Kernel::hopper) ? 2 : 2 * product + 1;
  CHECK(kernel_launches() == before + roundings + product + side_products);
}

TEST_CASE("an 8-bit product whose scales come after it equals the plain form", "[gpu]") {
  if (!have_kernels()) return;
  const at::Device gpu = open_device(0, 1);
  const ScopedKernels in_use{Operation::fp8_product, {Kernel::cublas}};
  const auto operand = [&](std::int64_t rows) {
    return to_float8((at::randn({rows, 512}, gpu) * at::logspace(-2, 0, rows, 10, gpu).unsqueeze(1)).to(at::kBFloat16));
  };
  const Operand x = operand(GENERATE(1, 37, 4099));
  const Operand weight = operand(2 * 1040);
  const Tensor bias = GENERATE(false, true) ? at::randn({2 * 1040}, gpu).to(at::kBFloat16) : Tensor{};
  const Tensor wanted = plain::float8_product(x, weight, bias);
  const std::int64_t before = kernel_launches();

  CHECK(distance(float8_product(x, weight, bias), wanted) < 5e-3);
  for (const Activation activation : {Activation::swiglu, Activation::gelu}) {
    const Tensor exact = plain::activated(wanted.to(at::kFloat), activation);
    const double by_rounding = distance(plain::to_float8(exact).widened(), exact);
    CHECK(distance(activated_float8_product(x, weight, bias, activation).widened(), exact) < 1.2 * by_rounding);
  }
  CHECK(kernel_launches() == before + 3);
}

}  // namespace backlot::test
