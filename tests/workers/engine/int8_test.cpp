#include "workers/tensor/int8.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/engine/kernel_check.hpp"
#include "workers/engine/layers.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/int8_attention.hpp"

namespace backlot::test {

using namespace tensor;

namespace {

Tensor seeded(at::IntArrayRef shape, std::uint64_t seed) {
  return at::randn(shape, at::detail::createCPUGenerator(seed));
}

/// Two heads, as the projection gives them.
struct Projected {
  Tensor qkv;
  QkNorm norm;
  Rotation rotation;

  Projected(std::int64_t rows, at::Device device, at::ScalarType type)
      : qkv{seeded({rows, 3 * 2, 128}, 1).to(device, type)},
        norm{2, 2, qkv.new_ones({128}), qkv.new_ones({128}), 1e-5},
        rotation{Rotation::by(seeded({rows, 48}, 2).to(device))} {}

  /// Two channels that are not rotated get most of the keys' energy, and all keys lean the same way in them.
  void make_keys_loud() const {
    norm.key_weight.slice(0, 100, 102).mul_(12);
    norm.query_weight.slice(0, 100, 102).div_(4);
    qkv.slice(1, 2, 4).slice(2, 100, 102).add_(4);
  }

  Tensor exact(const Tiles& tiles) const {
    const Tensor wide = qkv.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
    const Tensor x = plain::qk_norm_rotate(wide.unsqueeze(1), norm, rotation)[0];
    return tiles.is_sparse() ? sparse_attention(x, tiles).fine : attention(x.unsqueeze(0), 2, Mask::none);
  }
};

Tiles tiles_of_many_sizes(int count, int prefix, at::Device device) {
  std::vector<std::int32_t> sizes(count, 64);
  for (int tile = 1; tile < count; tile += 3) sizes[tile] = 1 + tile * 7 % 64;
  return {sizes, prefix, 0.5, device};
}

}  // namespace

TEST_CASE("the Hadamard matrix is ComfyUI's, and is its own inverse") {
  const Tensor four = at::tensor({1, 1, 1, -1, 1, 1, -1, 1, 1, -1, 1, 1, -1, 1, 1, 1}).view({4, 4});
  CHECK(hadamard(256, at::kCPU).equal(four.kron(four).kron(four).kron(four) / 16));
  for (const std::int64_t size : {1, 2, 32, 128}) {
    const Tensor matrix = hadamard(size, at::kCPU);
    CHECK(distance(matrix.mm(matrix), at::eye(size)) < 1e-6);
  }
}

TEST_CASE("a channel is spread over the longest run that divides the width") {
  const auto [width, run] = GENERATE(table<int, int>({{5376, 256}, {128, 64}, {96, 16}, {40, 4}, {7, 1}}));
  CHECK(turned(at::eye(1, width)).count_nonzero().item<int>() == run);
}

TEST_CASE("rounding to INT8 hides no NaN or Inf") {
  const float bad = GENERATE(std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN());
  CHECK_FALSE(to_int8(at::tensor({1.F, bad}).view({1, 2})).widened().isfinite().all().item<bool>());
}

TEST_CASE("an INT8 product is off by little more than 1%, even with two channels 60 times the rest") {
  const Tensor x = seeded({64, 1024}, 1);
  if (GENERATE(false, true)) x.slice(1, 0, {}, 700).mul_(60);
  x[0].zero_();
  Linear linear{seeded({128, 1024}, 2), seeded({128}, 3)};
  const Tensor wanted = linear(x);

  linear.round_to(Rounding::int8, at::kFloat);

  CHECK(distance(linear(x), wanted) == Approx(0.011).margin(0.003));
  CHECK(linear(x)[0].equal(linear.bias));
  CHECK(linear.weight.element_size() == 1);
}

TEST_CASE("weights that are rounded to INT8 keep an update that bf16 would lose") {
  const Tensor base = seeded({512, 1024}, 1).to(at::kBFloat16).to(at::kFloat);
  const Tensor update = seeded({512, 1024}, 2) / 2000;
  const auto rounded = [](const Tensor& weight) { return turned(plain::to_int8(weight).widened()); };

  const Tensor change = rounded(base + update) - rounded(base);

  CHECK(((change * update).sum() / update.square().sum()).item<double>() == Approx(1).margin(0.05));
}

TEST_CASE("8-bit attention is as exact for keys with two loud channels as e4m3's three bits allow") {
  const Tiles tiles = GENERATE(false, true) ? tiles_of_many_sizes(12, 2, at::kCPU) : Tiles::dense(700, at::kCPU);
  const Projected in{tiles.rows.back().end(), at::kCPU, at::kFloat};
  if (GENERATE(false, true)) in.make_keys_loud();

  const Tensor got = int8_attention(in.qkv, in.norm, in.rotation, tiles).fine;

  // Weights and values are each off by 2.7%, and random values leave nothing but noise to compare with.
  CHECK(distance(got, in.exact(tiles)) < 0.05);
}

TEST_CASE("8-bit attention keeps many faint keys beside one that is strong") {
  constexpr std::int64_t rows = 2048;
  Projected in{rows, at::kCPU, at::kFloat};
  in.rotation = Rotation::by(in.rotation.cos * 0);
  in.qkv.slice(1, 0, 2).copy_(in.qkv[0].slice(0, 2, 4));  // Every query is the first key, whose score is 11.
  in.qkv.slice(1, 4).fill_(1)[0].zero_();
  const Tiles tiles = Tiles::dense(rows, at::kCPU);

  CHECK(distance(int8_attention(in.qkv, in.norm, in.rotation, tiles).fine, in.exact(tiles)) < 0.08);
}

TEST_CASE("the INT8 kernels equal their plain forms", "[gpu]") {
  if (!have_hopper()) return;
  const at::Device gpu = open_device(0, 1);
  const std::int64_t before = kernel_launches();
  check_int8_kernels(gpu, at::kBFloat16);
  check_int8_kernels(gpu, at::kHalf);
  CHECK(kernel_launches() == before + 24);
  check_int8_attention(gpu, at::kBFloat16);
}

TEST_CASE("each INT8 product equals the plain form, over many tiles and part of one", "[gpu]") {
  const Kernel kernel = GENERATE(Kernel::cublas, Kernel::hopper);
  if (kernel == Kernel::hopper ? !have_hopper() : !have_kernels()) return;
  const ScopedKernels in_use{Operation::int8_product, {kernel}};
  const at::Device gpu = open_device(0, 1);
  const auto [rows, depth, outputs] = GENERATE(table<int, int, int>({{4099, 5376, 7168}, {130, 14336, 1024}}));
  const Operand x = to_int8(seeded({rows, depth}, 1).to(gpu));
  const Operand weight = to_int8(seeded({outputs, depth}, 2).to(gpu) / 64);
  const Tensor bias = seeded({outputs}, 3).to(gpu);
  const std::array endings{Ending{},
                           Ending{.activation = Activation::swiglu},
                           Ending{at::kHalf, bias},
                           Ending{at::kHalf, bias, Activation::swiglu},
                           Ending{.bias = bias},
                           Ending{.bias = bias, .activation = Activation::gelu}};
  const Ending& ending = endings.at(GENERATE(range(0, 6)));
  const std::int64_t before = kernel_launches();

  const Tensor got = int8_product(x, weight, ending);

  CHECK(kernel_launches() == before + 1);
  CHECK(distance(got, plain::int8_product(x, weight, ending)) < 1e-4);
}

TEST_CASE("the INT8 kernels hide no NaN or Inf", "[gpu]") {
  if (!have_hopper()) return;
  const at::Device gpu = open_device(0, 1);
  const float bad = GENERATE(std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN());
  const Projected in{300, gpu, at::kBFloat16};
  in.qkv[70][GENERATE(0, 2, 4)][9].fill_(bad);
  const auto is_finite = [](const Tensor& x) { return x.isfinite().all().item<bool>(); };

  CHECK_FALSE(is_finite(to_int8(in.qkv.flatten(1)).widened()));
  CHECK_FALSE(is_finite(int8_attention(in.qkv, in.norm, in.rotation, Tiles::dense(300, gpu)).fine));
}

TEST_CASE("Hopper's 8-bit attention is as exact as its plain form, however long the rows", "[gpu]") {
  if (!have_hopper()) return;
  const at::Device gpu = open_device(0, 1);
  const auto [count, prefix] = GENERATE(table<int, int>({{1, 1}, {5, 5}, {600, 600}, {9, 0}, {400, 7}}));
  const Tiles tiles = tiles_of_many_sizes(count, prefix, gpu);
  const Projected in{tiles.rows.back().end(), gpu, at::kBFloat16};
  const std::string kind = GENERATE("plain", "loud", "sharp", "values with a mean");
  if (kind == "loud") in.make_keys_loud();
  if (kind == "sharp") in.norm.query_weight.mul_(6);
  if (kind == "values with a mean") in.qkv.slice(1, 4).add_(seeded({128}, 3).to(gpu));
  const Tensor exact = in.exact(tiles);

  const Tensor got = int8_attention(in.qkv, in.norm, in.rotation, tiles).fine;

  const double of_plain = distance(plain::int8_attention(in.qkv, in.norm, in.rotation, tiles).fine, exact);
  CAPTURE(count, prefix, kind, of_plain);
  CHECK(distance(got, exact) < std::hypot(1.05 * of_plain, 0.005));
  CHECK(got.equal(int8_attention(in.qkv, in.norm, in.rotation, tiles).fine));
}

}  // namespace backlot::test
