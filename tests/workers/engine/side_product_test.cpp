#include "workers/tensor/side_product.hpp"

#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/engine/layers.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::test {

TEST_CASE("the kernel for a product with a side agrees with its plain form, and keeps a faint side", "[gpu]") {
  if (!have_hopper()) return;
  const at::TensorOptions on_gpu = at::TensorOptions{at::kBFloat16}.device(tensor::open_device(0, 1));
  using Round = tensor::Operand (*)(const Tensor&);
  const auto rounded = GENERATE(
      as<Round>{}, [](const Tensor& x) { return tensor::Operand{x}; }, tensor::to_int8, tensor::to_float8);
  const auto [rows, rank] = GENERATE(std::pair{4099, 16}, std::pair{37'001, 192}, std::pair{1025, 1280});
  const bool gated = GENERATE(false, true);
  const tensor::Operand x = rounded(at::randn({rows, 1280}, on_gpu));
  const tensor::Operand weight = rounded(at::randn({5376, 1280}, on_gpu) / 36);
  const tensor::Side side{at::randn({rows, rank}, on_gpu), at::randn({5376, rank}, on_gpu) / std::sqrt(rank)};
  CAPTURE(x.rounding(), rows, rank, gated);

  const std::int64_t launches = tensor::kernel_launches();
  const Tensor got = side_product(x, weight, side, gated);
  CHECK(tensor::kernel_launches() == launches + 1);
  CHECK(distance(got, tensor::plain::side_product(x, weight, side, gated)) < 6e-3);

  if (gated) return;
  const auto at_scale = [&](double scale) {
    return side_product(x, weight, {side.x, side.weight * scale}).to(at::kFloat);
  };
  const Tensor wanted = 3e-4 * side.x.to(at::kFloat).mm(side.weight.to(at::kFloat).t());
  CHECK(std::abs((((at_scale(3e-4) - at_scale(0)) * wanted).sum() / wanted.square().sum()).item<double>() - 1) < 0.1);
}

}  // namespace backlot::test
