#include "workers/tensor/ops.hpp"

#include <ATen/CPUGeneratorImpl.h>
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
#include "workers/tensor/sparse.hpp"

namespace backlot::test {
namespace {

using namespace tensor;

class Random {
public:
  explicit Random(std::optional<int> gpu = std::nullopt) : device_{open_device(gpu, 1)} {}

  at::Device device() const { return device_; }
  Tensor operator()(at::IntArrayRef shape, at::ScalarType type = at::kFloat) const {
    return at::randn(shape, generator_).to(device_, type);
  }

private:
  at::Device device_;
  at::Generator generator_ = at::detail::createCPUGenerator(1);
};

/// Both forms round once, so they differ only where a value lies at the edge of a rounding step.
double limit(at::ScalarType type) { return type == at::kFloat ? 1e-6 : type == at::kHalf ? 1e-4 : 5e-4; }

/// Fails the test unless `action` ran one of our kernels, rather than falling back to the plain form.
template <class Action>
auto by_kernel(Action&& action) {
  const std::int64_t before = kernel_launches();
  auto result = action();
  CHECK(kernel_launches() == before + 1);
  return result;
}

Snake random_snake(const Random& random, std::int64_t channels) {
  return {random({channels}).exp(), random({channels}).exp(), random({12}) / 4, random({12}) / 4};
}

struct Converted {
  Tensor yuv;
  bool non_finite;
};

Converted convert(decltype(blend_to_yuv)& form, const Blend& blend, Size crop) {
  const Tensor& tiles = blend.source.tiles;
  const Tensor yuv = tiles.new_empty({blend.source.frames.count, crop.width * crop.height * 3 / 2}, at::kByte);
  const Tensor flag = tiles.new_zeros({1}, at::kInt);
  form(blend, crop, yuv, flag);
  return {yuv, flag.item<int>() != 0};
}

/// Four frames of one 16x16 patch, whose values are RGB as they stand.
Blend one_patch(const Tensor& rgb) {
  const Tensor tiles = rgb.view({3, 1, 16, 16}).expand({1, 1, 1, 1, 3, 4, 16, 16}).contiguous();
  return {{{0}, 16}, {{0}, 16}, {tiles, {0, 4}}, {}, {0, 0, 0}, {1, 1, 1}};
}

/// `count` tiles, of which every third is full and the others have all kinds of sizes.
Tiles mixed_tiles(int count, std::int64_t prefix, double sparsity, at::Device device = at::kCPU) {
  std::vector<std::int32_t> sizes(count);
  for (int tile = 0; tile < count; ++tile) sizes[tile] = tile % 3 == 1 ? 64 : 1 + tile * 23 % 64;
  return {sizes, prefix, sparsity, device};
}

}  // namespace

TEST_CASE("the CPU's snake equals the plain form, at any length") {
  const Random random;
  const Tensor x = 3 * random({2, 3, GENERATE(1, 2, 5, 1023, 1024, 1025, 1027, 3100)});
  const Snake with = random_snake(random, 3);
  CHECK(distance(snake(x, with), plain::snake(x, with)) < 2e-6);
}

TEST_CASE("the CPU's convolution equals the plain form, at any length") {
  const Random random;
  const Tensor x = random({2, 3, GENERATE(1, 63, 64, 200)});
  const Convolution with{random({5, 3, GENERATE(1, 11)}), GENERATE(true, false) ? random({5}) : Tensor{}, 5};
  CHECK(distance(convolve(x, with), plain::convolve(x, with)) < 1e-6);
}

TEST_CASE("colour bars get the values of BT.709 in limited range") {
  using Row = std::array<int, 6>;
  const Row bar = GENERATE(Row{0, 0, 0, 16, 128, 128}, Row{1, 1, 1, 235, 128, 128}, Row{1, 0, 0, 63, 102, 240},
                           Row{0, 1, 0, 173, 42, 26}, Row{0, 0, 1, 32, 240, 118}, Row{7, 2, -3, 219, 16, 138});
  const Tensor rgb = Random{}({3, 256});
  for (int colour = 0; colour < 3; ++colour) rgb[colour].fill_(bar[colour]);

  const auto planes = convert(blend_to_yuv, one_patch(rgb), {16, 16}).yuv.split_with_sizes({256, 64, 64}, 1);

  for (int plane = 0; plane < 3; ++plane) CHECK((planes[plane] == bar[3 + plane]).all().item<bool>());
}

TEST_CASE("a pixel that is not finite is reported, though clamping would hide it") {
  const Tensor rgb = Random{}({3, 16, 16});
  CHECK_FALSE(convert(blend_to_yuv, one_patch(rgb), {16, 16}).non_finite);
  rgb[1][8][8].fill_(GENERATE(NAN, INFINITY, -INFINITY));
  CHECK(convert(blend_to_yuv, one_patch(rgb), {16, 16}).non_finite);
}

TEST_CASE("a tile keeps its share of the video tiles, rounded up, and at least one") {
  const auto kept = [](int video, double sparsity) { return mixed_tiles(2 + video, 2, sparsity).kept; };
  CHECK(kept(10, 0.9) == 1);
  CHECK(kept(11, 0.9) == 2);
  CHECK(kept(660, 0.8) == 132);
  CHECK(kept(7, 0) == 7);
  CHECK(kept(7, 1) == 1);
}

TEST_CASE("of tiles with equal scores the earlier is chosen") {
  const Tensor scores = at::tensor({9.F, 1.F, 2.F, 1.F, 3.F}).repeat({1, 5, 1});
  CHECK(choose_tiles(scores, mixed_tiles(5, 1, 0.25)).equal(at::tensor({1, 2, 4}).expand({1, 4, 3})));
}

TEST_CASE("attention over all tiles is dense attention") {
  const Random random;
  const Tiles tiles = mixed_tiles(GENERATE(3, 30), GENERATE(0, 2), 0);
  const Tensor qkv = random({tiles.rows.back().end(), 3 * 2, 128});
  CHECK(distance(sparse_attention(qkv, tiles).fine, attention(qkv.unsqueeze(0), 2, Mask::none)) < 2e-6);
}

TEST_CASE("the check of the kernels passes rounding, and names a kernel that is wrong") {
  const Tensor want = Random{}({1000});
  const auto with_one = [&](const Tensor& values, double value) {
    Tensor changed = values.clone();
    changed[7].fill_(value);
    return changed;
  };
  const auto refused = [](const Tensor& got, const Tensor& wanted) {
    const Error error = error_of([&] { require_agreement("snake", got, wanted); });
    CHECK(error.blame == Blame::group);
    CHECK(error.code.name() == "kernel_mismatch");
    CHECK_THAT(error.message, ContainsSubstring("the snake kernel gives wrong results on cpu"));
  };
  CHECK_NOTHROW(require_agreement("snake", want * 1.000001, want));
  CHECK_NOTHROW(require_agreement("snake", (want * 1.002).to(at::kBFloat16), want.to(at::kBFloat16)));
  refused(want * 1.002, want);
  refused(with_one(want, 5).to(at::kBFloat16), want.to(at::kBFloat16));
  refused(with_one(want, NAN), want);
  refused(at::tensor({100'000, 1}), at::tensor({100'000, 2}));
}

TEST_CASE("the check of the kernels runs each of them, and passes", "[gpu]") {
  if (!have_kernels()) return;
  const at::Device gpu = open_device(0, 1);
  const std::int64_t before = kernel_launches();
  check_dense_kernels(gpu, at::kBFloat16);
  check_sparse_kernels(gpu, at::kBFloat16);
  CHECK(kernel_launches() >= before + 13);
  CHECK_NOTHROW(check_dense_kernels(gpu, at::kFloat));
  CHECK_NOTHROW(check_sparse_kernels(gpu, at::kFloat));
}

TEST_CASE("the kernels for heads and for voxels equal their plain forms", "[gpu]") {
  if (!have_kernels()) return;
  const at::Device gpu = open_device(0, 1);
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kFloat);
  const std::int64_t before = kernel_launches();
  check_head_kernels(gpu, type);
  CHECK(kernel_launches() == before + 6);
  check_voxel_kernels(gpu, type);
  CHECK(kernel_launches() == before + 6 + 13 + (type == at::kBFloat16 ? 9 : 0));
}

TEST_CASE("the pooling and gate kernels equal their plain forms", "[gpu]") {
  if (!have_kernels()) return;
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kFloat);
  const std::int64_t size = GENERATE(16, 128);
  const Random random{0};
  const Tiles tiles = mixed_tiles(7, 2, 0.9, random.device());
  const Tensor qkv = random({tiles.rows.back().end(), 3 * 7, size}, type);
  CHECK(distance(by_kernel([&] { return pool_tiles(qkv, tiles); }), plain::pool_tiles(qkv, tiles)) < 1e-6);

  for (const std::int64_t parts : {1, 4}) {
    const SparseTerms terms{random({parts, 77, 7 * size}, type), random({parts, 7, 7 * size}, type)};
    const Tensor gate = random({77, parts * 7 * size}, type);
    const Tensor share = tiles.tile_of_row.narrow(0, 51, 77);
    const Tensor got = by_kernel([&] { return add_coarse(terms, gate.clone(), share); });
    CHECK(distance(got, plain::add_coarse(terms, gate, share)) < limit(type));
  }
}

TEST_CASE("the kernel that chooses tiles equals its plain form", "[gpu]") {
  if (!have_kernels()) return;
  const Random random{0};
  const int count = GENERATE(4, 35, 36, 158);
  const Tiles tiles = mixed_tiles(count, 3, GENERATE(0.0, 0.5, 0.9), random.device());
  const Tensor scores = 20 * random({2, count, count});
  scores[1].div_(20).round_();  // Full of ties.
  const Tensor plain_scores = scores.cpu().clone();

  const Tensor chosen = by_kernel([&] { return choose_tiles(scores, tiles); });

  CHECK(chosen.cpu().equal(plain::choose_tiles(plain_scores, tiles)));
  CHECK(distance(scores, plain_scores) < 1e-6);
  // Whatever the scores are, attention must not be sent outside its arrays.
  const Tensor of_nan = choose_tiles(scores.fill_(NAN), tiles);
  CHECK(((of_nan >= 3) & (of_nan < count)).all().item<bool>());
}

TEST_CASE("each sparse attention kernel equals the plain form", "[gpu]") {
  if (!have_kernels()) return;
  struct Shape {
    int tiles, prefix, heads;
    double sparsity, spread;
  };
  // The last three have scores that would overflow a plain softmax, lists of more than 32 tiles, and a long prefix.
  const Shape shape = GENERATE(Shape{1, 0, 1, 0.9, 1}, Shape{9, 0, 2, 0.5, 1}, Shape{12, 3, 7, 0.9, 1},
                               Shape{12, 3, 2, 0, 8}, Shape{38, 2, 1, 0.1, 1}, Shape{52, 48, 56, 0.5, 1});
  CAPTURE(shape.tiles, shape.prefix, shape.heads);
  const Random random{0};
  const Tiles tiles = mixed_tiles(shape.tiles, shape.prefix, shape.sparsity, random.device());
  const Kernel kernel = GENERATE(Kernel::portable, Kernel::hopper);
  CAPTURE(kernel);
  if (kernel == Kernel::hopper && !have_hopper()) return;
  const ScopedKernels in_use{Operation::sparse_attention, {kernel, Kernel::portable}};
  const Tensor qkv = shape.spread * random({tiles.rows.back().end(), 3 * shape.heads, 128}, at::kBFloat16);
  const Tensor chosen = choose_tiles(random({shape.heads, shape.tiles, shape.tiles}), tiles);

  const Tensor got = by_kernel([&] { return attend_tiles(qkv, tiles, chosen); });

  CHECK(distance(got, plain::attend_tiles(qkv.to(at::kFloat), tiles, chosen)) < 4e-3);
  CHECK(attend_tiles(qkv, tiles, chosen).equal(got));
}

TEST_CASE("the norm and residual kernels equal their plain forms", "[gpu]") {
  if (!have_kernels()) return;
  using Types = std::pair<at::ScalarType, at::ScalarType>;
  const Types types =
      GENERATE(Types{at::kBFloat16, at::kBFloat16}, Types{at::kFloat, at::kHalf}, Types{at::kFloat, at::kFloat});
  const at::ScalarType stream = types.first;
  const at::ScalarType type = types.second;
  const std::int64_t width = GENERATE(24, 2048, 5376);
  const int tables = GENERATE(0, 1, 3);
  CAPTURE(stream, type, width, tables);
  const Random random{0};
  const auto table = [&] { return tables > 0 ? random({tables, width}, stream) : Tensor{}; };
  const Tensor classes = tables > 1 ? (random({77}) * 100).to(at::kInt).remainder(tables) : Tensor{};
  const Update update{random({77, width}, type), table()};
  const RmsNorm norm{random({width}, stream), 0.1};
  const Modulation modulation{table(), table()};
  const Tensor x = random({77, width}, stream);
  const Tensor plain_x = x.clone();

  by_kernel([&] { return gated_residual(x, update, classes), 0; });
  plain::gated_residual(plain_x, update, classes);
  CHECK(distance(x, plain_x) < limit(stream));

  for (const Update& first : {Update{}, update}) {
    plain_x.copy_(x);
    const Tensor y = by_kernel([&] { return norm_modulate(x, first, norm, modulation, classes, type); });
    CHECK(distance(y, plain::norm_modulate(plain_x, first, norm, modulation, classes, type)) < limit(type));
    CHECK(distance(x, plain_x) < limit(stream));
  }
}

TEST_CASE("the SwiGLU kernel equals its plain form", "[gpu]") {
  if (!have_kernels()) return;
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kHalf, at::kFloat);
  const Random random{0};
  for (const Tensor& x : {30 * random({33, 2 * 14336}, type), random({70'000, 16}, type)}) {
    CHECK(distance(by_kernel([&] { return swiglu(x); }), plain::swiglu(x)) < limit(type));
  }
}

TEST_CASE("the query and key kernel equals its plain form", "[gpu]") {
  if (!have_kernels()) return;
  struct Shape {
    std::int64_t parts, queries, keys, size, angles;
    bool weights;
  };
  // The DiT alone and packed for 8 and 4 ranks, the refiner, the text encoder at two sizes, and the video decoder.
  const Shape shape =
      GENERATE(Shape{1, 56, 56, 128, 48, true}, Shape{8, 3, 3, 128, 48, true}, Shape{4, 7, 7, 128, 48, true},
               Shape{1, 56, 56, 128, 0, true}, Shape{1, 64, 8, 128, 64, true}, Shape{1, 2, 1, 16, 8, true},
               Shape{1, 32, 32, 64, 24, false});
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kHalf, at::kFloat);
  CAPTURE(shape.parts, shape.queries, shape.size, shape.angles, type);
  const Random random{0};
  const auto weight = [&] { return shape.weights ? random({shape.size}, type) : Tensor{}; };
  const QkNorm norm{shape.queries, shape.keys, weight(), weight(), 0.1};
  const Rotation rotation = shape.angles > 0 ? Rotation::by(100 * random({13, shape.angles})) : Rotation{};
  const Tensor qkv = random({3 * 13, shape.parts, shape.queries + 2 * shape.keys, shape.size}, type);

  const Tensor packed = by_kernel([&] { return qk_norm_rotate(qkv.clone(), norm, rotation); });

  CHECK(packed.is_contiguous());
  CHECK(distance(packed, plain::qk_norm_rotate(qkv, norm, rotation)) < limit(type));
}

TEST_CASE("the snake kernel equals its plain form", "[gpu]") {
  if (!have_kernels()) return;
  const Random random{0};
  const Tensor x = 3 * random({2, 5, GENERATE(1, 4, 249, 250, 251, 3100)});
  const Snake with = random_snake(random, 5);
  CHECK(distance(by_kernel([&] { return snake(x, with); }), plain::snake(x, with)) < 2e-6);
}

TEST_CASE("the blending kernel equals its plain form", "[gpu]") {
  if (!have_kernels()) return;
  const at::ScalarType type = GENERATE(at::kHalf, at::kFloat);
  const Size crop = GENERATE(Size{144, 80}, Size{138, 50});
  const Random random{0};
  const auto tiles = [&] { return random({2 * 4, 3, 4, 4, 3, 4, 16, 16}, type); };
  // Some pixels lie in three tiles.
  const Blend blend{{{0, 16}, 64},     {{0, 16, 48, 80}, 64}, {tiles(), {3, 8}},
                    {tiles(), {7, 5}}, {0.4F, 0.5F, 0.6F},    {0.2F, 0.3F, 0.4F}};

  const Converted got = by_kernel([&] { return convert(blend_to_yuv, blend, crop); });
  const Converted want = convert(plain::blend_to_yuv, blend, crop);

  CHECK(byte_difference(got.yuv, want.yuv) <= 1);
  CHECK((got.yuv != want.yuv).sum().item<int>() < got.yuv.numel() / 1000);
  CHECK_FALSE(got.non_finite);
  blend.source.tiles[5][2][1][1][2].fill_(GENERATE(NAN, INFINITY));
  CHECK(convert(blend_to_yuv, blend, crop).non_finite);
}

TEST_CASE("Hopper's product with SwiGLU equals the two apart", "[gpu]") {
  if (!have_hopper()) return;
  struct Shape {
    std::int64_t rows, depth, width;
  };
  // One that leaves a block of its cluster no rows, one with a ragged depth, and one with many tiles for each cluster.
  const Shape shape = GENERATE(Shape{100, 1024, 128}, Shape{1025, 200, 384}, Shape{4500, 576, 2048});
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kHalf);
  CAPTURE(shape.rows, type);
  const Random random{0};
  const Tensor x = random({shape.rows, shape.depth}, type);
  const Linear up{random({2 * shape.width, shape.depth}, type) / 8,
                  GENERATE(true, false) ? random({2 * shape.width}, type) : Tensor{}};
  const Linear wide{up.weight.to(at::kFloat), up.bias.defined() ? up.bias.to(at::kFloat) : Tensor{}};

  const Tensor got = by_kernel([&] { return fused_swiglu_product(x, up.weight, up.bias); });

  CHECK(distance(got, plain::swiglu(wide(x.to(at::kFloat))).to(type)) < limit(type));
}

TEST_CASE("Hopper's attention equals the CPU's, however far later scores outgrow the first", "[gpu]") {
  if (!have_hopper()) return;
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kHalf);
  const std::int64_t length = GENERATE(61, 128, 385, 1797);
  const double growth = GENERATE(0, 4, 60);
  CAPTURE(type, length, growth);
  const Random random{0};
  const Tensor qkv = random({3, length, 3 * 2, type == at::kHalf ? 64 : 128}, type);
  qkv.narrow(2, 2, 2).mul_(1 + growth / length * qkv.new_ones({length, 1, 1}, at::kFloat).cumsum(0));

  const Tensor got = by_kernel([&] { return attention_by(Kernel::hopper, qkv); });

  CHECK(distance(got, attention(qkv.cpu().to(at::kFloat), 2, Mask::none)) < (type == at::kHalf ? 5e-4 : 4e-3));
  CHECK(attention_by(Kernel::hopper, qkv.narrow(0, 1, 1).repeat({3, 1, 1, 1}))
            .narrow(0, 0, length)
            .equal(got.narrow(0, length, length)));
}

TEST_CASE("cuDNN's ragged attention serves any length with one plan, and reads nothing beyond it", "[gpu]") {
  if (!have_kernels()) return;
  const Random random{0};
  for (const std::int64_t length : {2048, 1025, 1501, 1500, 1025}) {
    CAPTURE(length);
    const Tensor memory = random({1, length + 256, 3 * 7, 128}, at::kBFloat16);
    memory.slice(1, length).fill_(NAN);
    const Tensor qkv = memory.slice(1, 0, length);

    const Tensor got = by_kernel([&] { return attention_by(Kernel::cudnn_ragged, qkv); });

    CHECK(distance(got, attention(qkv.to(at::kFloat), 7, Mask::none)) < 4e-3);
  }
}

TEST_CASE("attention on tensor cores equals the CPU's", "[gpu]") {
  if (!have_gpu()) return;
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kHalf);
  const Random random{0};
  const auto check = [&](at::IntArrayRef shape, std::int64_t query_heads, Mask mask) {
    CAPTURE(shape, type);
    const Tensor qkv = random(shape, type);
    CHECK(distance(attention(qkv, query_heads, mask), attention(qkv.cpu().to(at::kFloat), query_heads, mask)) < 4e-3);
  };
  check({1, 1501, 3 * 2, 128}, 2, Mask::none);
  check({2, 1797, 3 * 2, 64}, 2, Mask::none);
  check({1, 1, 3 * 2, 128}, 2, Mask::none);
  check({1, 1, 8 + 2 * 2, 128}, 8, Mask::causal);
  check({1, 65, 8 + 2 * 2, 128}, 8, Mask::causal);
}

}  // namespace backlot::test
