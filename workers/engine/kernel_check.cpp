#include "workers/engine/kernel_check.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/layers.hpp"
#include "workers/tensor/heads.hpp"
#include "workers/tensor/int8_attention.hpp"
#include "workers/tensor/side_product.hpp"
#include "workers/tensor/voxels.hpp"

namespace backlot::tensor {
namespace {

/// The same random numbers on any device.
class Draw {
public:
  explicit Draw(at::Device device) : device_{device} {}

  at::Device device() const { return device_; }
  Tensor operator()(at::IntArrayRef shape, at::ScalarType type = at::kFloat) const {
    return at::randn(shape, generator_).to(type).to(device_);
  }

private:
  at::Device device_;
  at::Generator generator_ = at::detail::createCPUGenerator(1);
};

using Results = std::vector<Tensor>;

/// `run` draws the inputs, calls the form that it is given, and returns what that returned or wrote.
template <class Form, class Run>
void check(std::string_view kernel, at::Device device, Form& fused, Form& plain_form, const Run& run,
           std::optional<double> limit = {}) {
  const Results got = run(fused, Draw{device});
  const Results want = run(plain_form, Draw{at::kCPU});
  for (std::size_t index = 0; index < got.size(); ++index) require_agreement(kernel, got[index], want[index], limit);
}

void check_rows(at::Device device, at::ScalarType stream, at::ScalarType type) {
  check("residual and norm", device, norm_modulate, plain::norm_modulate, [&](auto& form, const Draw& draw) {
    const auto table = [&] { return draw({3, 5376}, stream); };
    const Tensor x = draw({4, 5376}, stream);
    const Update update{draw(x.sizes(), type), table()};
    const RmsNorm norm{table()[0], 0.1};
    const Modulation modulation{table(), table()};
    const Tensor unweighted = form(x, Update{}, RmsNorm{{}, 0.1}, Modulation{}, Tensor{}, type);
    return Results{form(x, update, norm, modulation, at::tensor({2, 0, 1, 2}).to(draw.device()), type), x, unweighted};
  });
  check("SwiGLU", device, swiglu, plain::swiglu, [&](auto& form, const Draw& draw) {
    return Results{form(draw({3, 4800}, type))};
  });
  check("query and key", device, qk_norm_rotate, plain::qk_norm_rotate, [&](auto& form, const Draw& draw) {
    const QkNorm norm{7, 7, draw({128}, type), draw({128}, type), 0.1};
    const Rotation rotation{draw({5, 48}), draw({5, 48})};
    return Results{form(draw({5, 2, 3 * 7, 128}, type), norm, rotation)};
  });
}

/// Enough for Hopper's kernels, or where they do not fit, for cuDNN.
constexpr std::int64_t checked_rows = 1100;

void check_attention(at::Device device, at::ScalarType type, std::int64_t head_size) {
  const auto attend = [](const Tensor& qkv) { return attention(qkv, 1, Mask::none); };
  check("attention", device, attend, attend, [&](auto& form, const Draw& draw) {
    const Tensor qkv = draw({2, checked_rows, 3, head_size}, type);
    return Results{form(qkv), form(qkv.narrow(0, 1, 1))};
  });
}

void check_feed_forward(at::Device device, at::ScalarType type) {
  const auto feed = [](const FeedForward& layer, const Tensor& x) { return layer({x}); };
  check("feed-forward", device, feed, feed, [&](auto& form, const Draw& draw) {
    const FeedForward layer{{draw({2 * 256, 320}, type) / 16, draw({2 * 256}, type)}, {draw({64, 256}, type) / 16}};
    return Results{form(layer, draw({checked_rows, 320}, type))};
  });
}

void check_side_product(at::Device device, Rounding rounding) {
  constexpr at::ScalarType type = at::kBFloat16;
  for (const bool gated : {false, true}) {
    check("side product", device, side_product, plain::side_product, [&](auto& form, const Draw& draw) {
      const Operand x = plain::rounded(draw({checked_rows, 768}, type), rounding);
      const Operand weight = plain::rounded(draw({1024, 768}, type) / 32, rounding);
      return Results{form(x, weight, Side{draw({checked_rows, 80}, type), draw({1024, 80}, type) / 8}, gated)};
    });
  }
}

void check_decoders(at::Device device, at::ScalarType type) {
  check("snake", device, snake, plain::snake, [](auto& form, const Draw& draw) {
    const Snake with{draw({3}), draw({3}), draw({12}) / 4, draw({12}) / 4};
    return Results{form(draw({2, 3, 300}), with)};
  });
  check("blending", device, blend_to_yuv, plain::blend_to_yuv, [&](auto& form, const Draw& draw) {
    const auto tiles = [&] { return draw({2 * 2, 1, 2, 2, 3, 4, 16, 16}, type); };
    const Tiling both_ways{{0, 16}, 32};
    const Blend blend{both_ways,         both_ways,          {tiles(), {1, 3}},
                      {tiles(), {2, 2}}, {0.4F, 0.5F, 0.6F}, {0.2F, 0.3F, 0.4F}};
    const Tensor yuv = blend.source.tiles.new_zeros({3, 44 * 40 * 3 / 2}, at::kByte);
    const Tensor non_finite = yuv.new_zeros({1}, at::kInt);
    form(blend, {44, 40}, yuv, non_finite);
    return Results{yuv, non_finite};
  });
}

/// Into bands, from bands to bands, and out of them.
void check_bands(at::Device device) {
  using enum Settling::Bands;
  for (const std::int64_t channels : {128, 256, 512}) {
    check("voxel bands", device, settle_voxels, plain::settle_voxels, [&](auto& form, const Draw& draw) {
      const auto rows = [&] { return draw({2, 12, 5, channels}, at::kBFloat16); };
      const auto bands = [&](std::int64_t width) { return draw({2, 3, width, 6 * channels}, at::kHalf); };
      const VoxelSum products{bands(5), draw({channels}), rows(), draw({channels})};
      Results results{bands(5), rows(), bands(7), rows()};
      form(VoxelSum{rows()}, Tensor{}, Settling{0.1, with_zeros}, results[0]);
      form(products, results[1], Settling{0.1, with_mirrors}, results[2].slice(2, 1, -1));
      form(products, Tensor{}, Settling{}, results[3]);
      return results;
    });
  }
}

/// Full tiles and short ones of many sizes, and more of them than a warp has lanes.
Tiles uneven_tiles(at::Device device, double sparsity = 0.9) {
  std::vector<std::int32_t> sizes{64, 3, 64, 64, 33};
  for (int size = 1; size <= 17; ++size) sizes.insert(sizes.end(), {size, 1});
  return {sizes, 2, sparsity, device};
}

/// A value at the edge of a rounding step may go either way, which float32's limit would not allow.
Results meaning(const Operand& rounded) { return {rounded.widened().to(at::kBFloat16)}; }

constexpr std::int64_t checked_heads = 2;

Tensor heads_over(const Tiles& tiles, const Draw& draw, at::ScalarType type) {
  return draw({tiles.rows.back().end(), 3 * checked_heads, 128}, type);
}

Tensor scores_among(const Tiles& tiles, const Draw& draw) {
  return draw({checked_heads, tiles.count(), tiles.count()});
}

void check_sparse_attention(at::Device device, at::ScalarType type) {
  check("sparse attention", device, attend_tiles, plain::attend_tiles, [&](auto& form, const Draw& draw) {
    const Tiles tiles = uneven_tiles(draw.device(), 0.1);  // Each list is then longer than a warp too.
    const Tensor chosen = choose_tiles(scores_among(tiles, draw), tiles);
    return Results{form(heads_over(tiles, draw, type), tiles, chosen)};
  });
}

void check_float8_product(at::Device device) {
  check("8-bit product", device, float8_product, plain::float8_product, [&](auto& form, const Draw& draw) {
    const Operand x = plain::to_float8(draw({37, 512}));
    return Results{form(x, plain::to_float8(draw({256, 512})), 16 * draw({256}, at::kBFloat16))};
  });
}

void check_int8_product(at::Device device, at::ScalarType type) {
  const bool half = type == at::kHalf;
  for (const auto& [activation, biased] : {std::pair{Activation::none, false},
                                           {Activation::none, true},
                                           {Activation::swiglu, half},
                                           {Activation::gelu, true}}) {
    check("INT8 product", device, int8_product, plain::int8_product,
          [&, activation = activation, biased = biased](auto& form, const Draw& draw) {
            const Operand x = plain::to_int8(draw({300, 768}));
            const Operand weight = plain::to_int8(draw({512, 768}) / 32);
            return Results{form(x, weight, Ending{type, biased ? draw({512}) : Tensor{}, activation})};
          });
  }
}

}  // namespace

void check_dense_kernels(at::Device device, at::ScalarType type) {
  // Beside a 16-bit DiT, the video decoder has float16 branches on a float32 stream.
  const at::ScalarType decoder = type == at::kFloat ? type : at::kHalf;
  check_rows(device, type, type);
  if (decoder != type) check_rows(device, at::kFloat, decoder);
  check_attention(device, type, 128);
  check_attention(device, type, 72);  // The vision tower's.
  check_attention(device, decoder, 64);
  for (const at::ScalarType each : {type, decoder}) check_feed_forward(device, each);
  check_decoders(device, decoder);
  if (device.is_cuda() && type == at::kBFloat16) check_side_product(device, Rounding::none);
}

void check_head_kernels(at::Device device, at::ScalarType type) {
  for (const std::int64_t head_size : {64, 128}) {
    check("norm across heads", device, norm_across_heads, plain::norm_across_heads, [&](auto& form, const Draw& draw) {
      const Tensor turned = draw({5, 3, 32, head_size}, type);
      form(turned, draw({2, 32 * head_size}), 0.1, draw({5, 16 * head_size}));
      const Tensor unturned = draw({5, 2, 32, head_size}, type);
      form(unturned, draw({1, 32 * head_size}), 0.1, Tensor{});
      return Results{turned, unturned};
    });
    check("head gates", device, gate_heads, plain::gate_heads, [&](auto& form, const Draw& draw) {
      const Tensor x = draw({5, 30 * head_size}, type);
      form(x, draw({5, 30}, type));
      return Results{x};
    });
  }
  const auto feed = [](const GeluFeedForward& layer, const Tensor& x) { return layer({x}); };
  check("GELU feed-forward", device, feed, feed, [&](auto& form, const Draw& draw) {
    const GeluFeedForward layer{{draw({256, 320}, type) / 16, draw({256}, type)}, {draw({64, 256}, type) / 16}};
    return Results{form(layer, draw({checked_rows, 320}, type))};
  });
}

void check_voxel_kernels(at::Device device, at::ScalarType type) {
  for (const std::int64_t channels : {128, 256, 512, 1024, 2048}) {
    check("voxel norm", device, settle_voxels, plain::settle_voxels, [&](auto& form, const Draw& draw) {
      const auto frames = [&](std::int64_t border) { return draw({2, 3 + border, 5 + border, channels}, type); };
      const VoxelSum sum{frames(0), draw({channels}), frames(0)};
      Results results{frames(0), frames(2), frames(0)};
      form(sum, results[0], Settling{0.1}, results[1].slice(1, 1, -1).slice(2, 1, -1));
      form(VoxelSum{sum.values}, Tensor{}, Settling{}, results[2]);
      return results;
    });
  }
  if (type == at::kBFloat16) check_bands(device);
  check("unfolding", device, unfold_voxels, plain::unfold_voxels, [&](auto& form, const Draw& draw) {
    const Tensor values = draw({2, 3, 5, 1024}, type);
    const Tensor bias = draw({1024});
    return Results{form(values, bias, 2, 2), form(values, bias, 2, 1), form(values, bias, 1, 2)};
  });
}

void check_float8_kernels(at::Device device) {
  constexpr at::ScalarType type = at::kBFloat16;
  check("8-bit rounding", device, to_float8, plain::to_float8, [&](auto& form, const Draw& draw) {
    return meaning(form(draw({5, 7168}, type)));
  });
  for (const Activation activation : {Activation::swiglu, Activation::gelu}) {
    check("8-bit activation", device, activated_to_float8, plain::activated_to_float8,
          [&](auto& form, const Draw& draw) {
            return meaning(form(draw({16, activation == Activation::gelu ? 16384 : 2 * 14336}, type), activation));
          });
  }
  check("8-bit norm", device, norm_to_float8, plain::norm_to_float8, [&](auto& form, const Draw& draw) {
    const auto table = [&] { return draw({1, 5376}, type); };
    const Tensor x = draw({16, 5376}, type);
    return meaning(form(x, Update{}, RmsNorm{table()[0], 0.1}, Modulation{table(), table()}, Tensor{}, type));
  });
  try {
    check_float8_product(device);
    if (device.is_cuda()) check_side_product(device, Rounding::float8);
  } catch (const c10::Error& error) {
    throw Failure{
        Blame::group, errc::no_float8,
        fmt::format("an 8-bit product failed: {}. --precision fp8 needs an Ada, Hopper or later GPU; use bf16",
                    error.what_without_backtrace())};
  }
}

void check_int8_kernels(at::Device device, at::ScalarType type) {
  constexpr at::ScalarType stream = at::kFloat;
  check_rows(device, stream, type);
  check("INT8 rounding", device, to_int8, plain::to_int8, [&](auto& form, const Draw& draw) {
    return meaning(form(draw({5, 14336}, type)));
  });
  check("INT8 norm", device, norm_to_int8, plain::norm_to_int8, [&](auto& form, const Draw& draw) {
    const auto table = [&] { return draw({1, 5376}, stream); };
    const Tensor x = draw({16, 5376}, stream);
    const Update update{draw(x.sizes(), type), table()};
    return meaning(form(x, update, RmsNorm{table()[0], 0.1}, Modulation{table(), table()}, Tensor{}, type));
  });
  check("INT8 heads", device, heads_to_int8, plain::heads_to_int8, [&](auto& form, const Draw& draw) {
    const SparseTerms terms{draw({2, 5, 640}, type), draw({2, 3, 640}, type)};
    return meaning(form(terms, draw({5, 2 * 640}, type), at::tensor({0, 0, 1, 2, 2}).to(draw.device())));
  });
  check_int8_product(device, type);
  if (device.is_cuda() && type == at::kBFloat16) check_side_product(device, Rounding::int8);
}

void check_int8_attention(at::Device device, at::ScalarType type) {
  // A score that differs in its last digit may tip its weight by a step of e4m3, which is 9%.
  constexpr double limit = 0.03;
  for (const bool sparse : {false, true}) {
    const auto run = [&](auto& form, const Draw& draw) {
      const Tiles tiles = sparse ? uneven_tiles(draw.device(), 0.1) : Tiles::dense(checked_rows, draw.device());
      const std::int64_t rows = tiles.rows.back().end();
      const QkNorm norm{2, 2, draw({128}, type), draw({128}, type), 0.1};
      const Rotation rotation = Rotation::by(draw({rows, 48}));
      const SparseTerms terms = form(draw({rows, 3 * 2, 128}, type), norm, rotation, tiles);
      return sparse ? Results{terms.fine, terms.coarse} : Results{terms.fine};
    };
    check("INT8 attention", device, int8_attention, plain::int8_attention, run, limit);
  }
  const auto as_they_are = [&](auto& form, const Draw& draw) {
    const Tiles tiles = Tiles::dense(checked_rows, draw.device());
    return Results{form(draw({checked_rows, 3 * 2, 128}, type), QkNorm{2, 2}, Rotation{}, tiles).fine};
  };
  check("INT8 attention", device, int8_attention, plain::int8_attention, as_they_are, limit);
}

void check_kernels_for(at::Device device, const Precisions& precisions) {
  const at::ScalarType type = precisions.type();
  check_dense_kernels(device, type);
  if (precisions.model == Precision::fp8) check_float8_kernels(device);
  if (precisions.model == Precision::int8) check_int8_kernels(device, type);
  if (precisions.int8_attention) check_int8_attention(device, type);
}

void check_sparse_kernels(at::Device device, at::ScalarType type) {
  check("tile pooling", device, pool_tiles, plain::pool_tiles, [&](auto& form, const Draw& draw) {
    const Tiles tiles = uneven_tiles(draw.device());
    return Results{form(heads_over(tiles, draw, type), tiles)};
  });
  check("tile choice", device, choose_tiles, plain::choose_tiles, [&](auto& form, const Draw& draw) {
    const Tiles tiles = uneven_tiles(draw.device());
    const Tensor weights = scores_among(tiles, draw);
    return Results{form(weights, tiles), weights};
  });
  check_sparse_attention(device, type);
  check("coarse gate", device, add_coarse, plain::add_coarse, [&](auto& form, const Draw& draw) {
    const SparseTerms terms{draw({2, 5, 640}, type), draw({2, 3, 640}, type)};
    return Results{form(terms, draw({5, 2 * 640}, type), at::tensor({0, 0, 1, 2, 2}).to(draw.device()))};
  });
}

void check_operation(Operation operation, at::Device device, Rounding rounding) {
  switch (operation) {
    case Operation::attention:
      for (const std::int64_t head_size : {64, 72, 128}) check_attention(device, at::kBFloat16, head_size);
      return;
    case Operation::decoder_attention:
      return check_attention(device, at::kHalf, 64);
    case Operation::sparse_attention:
      return check_sparse_attention(device, at::kBFloat16);
    case Operation::int8_attention:
      return check_int8_attention(device, at::kBFloat16);
    case Operation::swiglu_product:
      for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) check_feed_forward(device, type);
      return;
    case Operation::fp8_product:
      return check_float8_product(device);
    case Operation::int8_product:
      for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) check_int8_product(device, type);
      return;
    case Operation::side_product:
      return check_side_product(device, rounding);
  }
}

void require_agreement(std::string_view kernel, const Tensor& got, const Tensor& want,
                       std::optional<double> own_limit) {
  const at::ScalarType type = want.scalar_type();
  const double limit = own_limit.value_or(type == at::kInt ? 0 : type == at::kFloat ? 1e-4 : 1e-2);
  const auto size = want.to(at::kDouble).norm().item<double>();
  const auto error = (got.cpu().to(at::kDouble) - want).norm().item<double>();
  if (error <= limit * size) return;
  throw Failure{
      Blame::group, errc::kernel_mismatch,
      fmt::format("the {} kernel gives wrong results on {}: in {} they differ from its plain form's by {:.2g} "
                  "of their size, where rounding explains {}. If this GPU's neighbours pass, replace it. "
                  "Otherwise report the GPU's model and driver, and run with --kernels plain, which does "
                  "without ours",
                  kernel, got.device().str(), c10::toString(type), error / size, limit)};
}

}  // namespace backlot::tensor
