#include "workers/engine/trials/hurdles.hpp"

#include <cmath>

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include "workers/engine/layers.hpp"
#include "workers/tensor/int8_attention.hpp"
#include "workers/tensor/side_product.hpp"

namespace backlot::tensor {
namespace {

/// Rounding to bf16 leaves the worst run off by 0.4% to 1.1%.
constexpr double sixteen_bit_limit = 0.02;

/// Two products and a softmax in float32, with no fused kernel.
Tensor attend_exactly(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& live) {
  const Tensor scores = (q / std::sqrt(q.size(-1))).matmul(k.mT());
  if (live.defined()) scores.masked_fill_(live.logical_not(), -INFINITY);
  return scores.softmax(-1).matmul(v);
}

/// [sequences · rows, query | key | value heads, head size]. NaN follows it in memory, for a kernel that reads on.
Tensor random_heads(const AttentionShape& shape, at::TensorOptions options) {
  constexpr std::int64_t beyond = 512;
  const std::int64_t rows = shape.sequences * shape.rows;
  return at::full({rows + beyond, 3 * shape.heads, shape.head_size}, NAN, options).narrow(0, 0, rows).normal_();
}

/// Trained weights give logits in the thousands, where random ones never make a kernel rescale its sums. Queries take
/// turns at each spread, so that every block of a kernel meets all.
Tensor sharp_heads(const AttentionShape& shape, at::TensorOptions options) {
  const Tensor qkv = random_heads(shape, options);
  const std::array spreads{1, 3, 10, 30, 300};
  for (std::int64_t first = 0; const int spread : spreads)
    qkv.slice(0, first++, {}, std::ssize(spreads)).narrow(1, 0, shape.heads).mul_(spread);
  return qkv;
}

Hurdle dense_hurdle(const AttentionShape& shape, const Tensor& heads, bool timed = true) {
  const Tensor qkv = heads.unflatten(0, {shape.sequences, -1});
  const Tiles tiles = Tiles::dense(shape.rows, qkv.device());
  std::vector<Tensor> wanted;
  for (const Tensor& sequence : qkv.unbind())
    wanted.push_back(plain::attend_tiles_by(attend_exactly, sequence, tiles, {}));
  return {.run = [qkv](Kernel kernel) { return attention_by(kernel, qkv); },
          .wanted = at::cat(wanted),
          .limit = sixteen_bit_limit,
          .run_length = shape.head_size,
          .timed = timed,
          .qkv = qkv};
}

/// Libraries choose their code by the length, so a short clip and the longest are checked too. One head of that is
/// enough.
std::vector<Hurdle> dense_hurdles(const AttentionShape& served, at::TensorOptions options) {
  const AttentionShape shorter{1, served.rows / 4 + 1, served.heads, served.head_size};
  const AttentionShape longer{1, 3 * served.rows, 1, served.head_size};
  return {dense_hurdle(served, sharp_heads(served, options)),
          dense_hurdle(shorter, sharp_heads(shorter, options), /*timed=*/false),
          dense_hurdle(longer, sharp_heads(longer, options), /*timed=*/false)};
}

/// A decoder's norms have no weights, which keeps its logits within ±8. It is timed with such.
std::vector<Hurdle> decoder_hurdles(const AttentionShape& shape, at::TensorOptions options) {
  return {dense_hurdle(shape, sharp_heads(shape, options), /*timed=*/false),
          dense_hurdle(shape, random_heads(shape, options))};
}

Hurdle sparse_hurdle(const AttentionShape& shape, at::TensorOptions options) {
  const Tensor qkv = sharp_heads(shape, options);
  const Tiles tiles{shape.tile_sizes, shape.prefix_tiles, shape.sparsity, options.device()};
  const Tensor chosen =
      plain::choose_tiles(at::randn({shape.heads, tiles.count(), tiles.count()}, options.dtype(at::kFloat)), tiles);
  return {[=](Kernel kernel) { return attend_tiles_with(kernel, qkv, tiles, chosen); },
          plain::attend_tiles_by(attend_exactly, qkv, tiles, chosen), sixteen_bit_limit, shape.head_size};
}

/// Its plain form rounds as the kernel does, but a value on the edge of a step may go either way, and sharp logits
/// would make much of that. So may a tile on the edge of being chosen, and that is why all are seen here.
Hurdle int8_attention_hurdle(const AttentionShape& shape, at::TensorOptions options) {
  constexpr double limit = 0.15;
  const Tensor qkv = random_heads(shape, options);
  const Tiles tiles = Tiles::dense(shape.rows, options.device());
  const Tensor gain = at::full({shape.head_size}, 2, options);
  const QkNorm norm{shape.heads, shape.heads, gain, gain, 1e-5};
  const Rotation rotation = Rotation::by(at::randn({shape.rows, 3 * shape.head_size / 8}, options.dtype(at::kFloat)));
  return {[=](Kernel) { return int8_attention(qkv, norm, rotation, tiles).fine; },
          plain::int8_attention(qkv, norm, rotation, tiles).fine, limit, shape.heads * shape.head_size};
}

/// The sides of a product. Rows differ in size, so that a scale in the wrong place shows.
struct Factors {
  Factors(const ProductShape& shape, Rounding rounding, at::Device device)
      : type{shape.half ? at::kHalf : at::kBFloat16}, activation{static_cast<Activation>(shape.activation)} {
    const auto operand = [&](std::int64_t rows, double size) {
      const Tensor values =
          at::randn({rows, shape.in}, device).mul_(at::randn({rows, 1}, device).div_(4).exp_() * size);
      return plain::rounded(values.to(type), rounding);
    };
    x = operand(shape.rows, 1);
    weight = operand(shape.out, 1 / std::sqrt(shape.in));
    if (shape.biased) bias = at::randn({shape.out}, device).to(type);
  }

  Tensor exact(const Side& side = {}) const {
    constexpr std::int64_t rows_at_once = 4096;
    const auto wide = [](const Operand& of) { return of.scales.defined() ? of.widened() : of.values.to(at::kFloat); };
    const Tensor wide_weight = wide(weight).t();
    std::vector<Tensor> results;
    for (std::int64_t first = 0; first < x.values.size(0); first += rows_at_once) {
      const auto part = [&](const Tensor& all) {
        return all.defined() ? all.slice(0, first, first + rows_at_once) : all;
      };
      const Tensor sums = wide({part(x.values), part(x.scales)}).mm(wide_weight);
      if (bias.defined()) sums.add_(bias);
      if (side.x.defined()) sums.addmm_(wide({part(side.x)}), wide({side.weight}).t());
      results.push_back(plain::activated(sums, activation).to(type));
    }
    return at::cat(results);
  }

  at::ScalarType type;
  Activation activation;
  Operand x;
  Operand weight;
  Tensor bias;
};

/// Hopper's kernel gives way to another form where it does not fit. This tells whether it did.
template <class Action>
Tensor unless_it_gave_way(Kernel kernel, const Action& action) {
  const std::int64_t before = kernel_launches();
  const Tensor result = action();
  return kernel != Kernel::hopper || kernel_launches() > before ? result : Tensor{};
}

Hurdle swiglu_hurdle(const Factors& of) {
  const auto run = [of](Kernel kernel) {
    if (kernel == Kernel::hopper) return fused_swiglu_product(of.x.values, of.weight.values, of.bias);
    return swiglu(Linear{of.weight.values, of.bias}(of.x.values));
  };
  return {run, of.exact(), sixteen_bit_limit};
}

/// Tensor cores sum e4m3 in few bits, and after an activation the result is rounded to e4m3 again.
Hurdle fp8_hurdle(const Factors& of) {
  if (of.activation == Activation::none)
    return {[of](Kernel) { return float8_product(of.x, of.weight, of.bias); }, of.exact(), 0.05};
  const auto scales = std::make_shared<Tensor>();
  const auto run = [of, scales](Kernel) {
    Operand result = activated_float8_product(of.x, of.weight, of.bias, of.activation);
    *scales = result.scales;
    return result.values;
  };
  return {run, of.exact(), 0.12, 128, [scales](const Tensor& values) { return values.to(at::kFloat).mul_(*scales); }};
}

Hurdle int8_hurdle(const Factors& of) {
  const Ending ending{of.type, of.bias.defined() ? of.bias.to(at::kFloat) : Tensor{}, of.activation};
  const auto run = [of, ending](Kernel kernel) {
    return unless_it_gave_way(kernel, [&] { return int8_product(of.x, of.weight, ending); });
  };
  return {run, of.exact(), sixteen_bit_limit};
}

/// A bias joins the side, and only SwiGLU is fused with it.
Hurdle side_hurdle(Factors of) {
  constexpr std::int64_t rank = 64;
  const auto options = of.x.values.options().dtype(of.type);
  const Side side{at::randn({of.x.values.size(0), rank}, options),
                  at::randn({of.weight.values.size(0), rank}, options) / std::sqrt(rank)};
  of.bias = Tensor{};
  const bool gated = of.activation == Activation::swiglu;
  if (!gated) of.activation = Activation::none;
  const auto run = [=](Kernel kernel) {
    return unless_it_gave_way(kernel, [&] { return side_product(of.x, of.weight, side, gated); });
  };
  return {run, of.exact(side), of.x.rounding() == Rounding::float8 ? 0.05 : sixteen_bit_limit};
}

}  // namespace

std::vector<Hurdle> hurdles_for(const Contest& contest, at::Device device) {
  at::manual_seed(1);
  const at::TensorOptions bf16 = at::TensorOptions{at::kBFloat16}.device(device);
  const auto for_products = [&](const auto& hurdle_for) {
    std::vector<Hurdle> hurdles;
    hurdles.reserve(contest.products.size());
    for (const ProductShape& shape : contest.products)
      hurdles.push_back(hurdle_for(Factors{shape, static_cast<Rounding>(contest.rounding), device}));
    return hurdles;
  };
  switch (contest.operation) {
    case Operation::attention:
      return dense_hurdles(contest.attention, bf16);
    case Operation::decoder_attention:
      return decoder_hurdles(contest.attention, bf16.dtype(at::kHalf));
    case Operation::sparse_attention:
      return {sparse_hurdle(contest.attention, bf16)};
    case Operation::int8_attention:
      return {int8_attention_hurdle(contest.attention, bf16)};
    case Operation::swiglu_product:
      return for_products(swiglu_hurdle);
    case Operation::fp8_product:
      return for_products(fp8_hurdle);
    case Operation::int8_product:
      return for_products(int8_hurdle);
    case Operation::side_product:
      return for_products(side_hurdle);
  }
  return {};
}

}  // namespace backlot::tensor
