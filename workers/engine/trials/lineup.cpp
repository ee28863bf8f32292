#include "workers/engine/trials/lineup.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/machine.hpp"
#include "workers/tensor/gpus.hpp"
#include "workers/tensor/nvidia_sparse.hpp"

namespace backlot::tensor {
namespace {

/// Where the parameter's value stands among `names`. It is "auto", the first, unless it is set.
std::size_t place_of(const Parameters& parameters, const char* name, const char* flag,
                     const std::array<std::string_view, 4>& names) {
  const std::string value = parameters.text(name, "auto");
  const auto* const found = std::ranges::find(names, value);
  if (found != names.end()) return found - names.begin();
  throw Failure{Blame::group, errc::bad_option,
                fmt::format("{} must be {} or {}, not '{}'", flag, fmt::join(names.begin(), names.end() - 1, ", "),
                            names.back(), value)};
}

}  // namespace

Lineup Lineup::of(const Parameters& parameters, const Precisions& precisions, bool on_gpu) {
  const std::array<std::optional<Kernel>, 4> sparse_kernels{std::nullopt, Kernel::portable, Kernel::hopper,
                                                            Kernel::nvidia};
  const Lineup lineup{
      .set = static_cast<Set>(place_of(parameters, "kernels", "--kernels", {"auto", "hopper", "portable", "plain"})),
      .sparse = sparse_kernels.at(
          place_of(parameters, "sparse_kernel", "--sparse-kernel", {"auto", "portable", "hopper", "nvidia"})),
      .on_hopper = has_hopper_kernels(on_gpu),
      .with_nvidia = on_gpu && parameters.text("kernels") != "plain" && !nvidia_library().empty()};
  const auto require = [](bool holds, ErrorCode code, const char* otherwise) {
    if (!holds) throw Failure{Blame::group, code, otherwise};
  };
  require(!lineup.sparse || lineup.set != Set::plain, errc::bad_option,
          "--kernels plain has no sparse kernel; use --sparse-kernel auto, or other --kernels");
  require(lineup.set != Set::hopper || lineup.on_hopper, errc::no_gpu,
          "--kernels hopper needs an H100 or H200, and a build with nvcc; use --kernels auto");
  require(lineup.sparse != Kernel::hopper || lineup.on_hopper, errc::no_gpu,
          "--sparse-kernel hopper needs an H100 or H200, and a build with nvcc; use --sparse-kernel auto");
  require(lineup.sparse != Kernel::nvidia || lineup.with_nvidia, errc::no_gpu,
          "--sparse-kernel nvidia needs a GPU, and the library that ops/build-nvidia-kernels makes; run that, or use "
          "--sparse-kernel auto");
  // Its plain form gives the same anywhere, but on a GPU it would take many times as long as 16 bits do.
  const bool has_int8_attention =
      precisions.type() == at::kBFloat16 && !lineup.candidates(Operation::int8_attention).empty();
  require(!on_gpu || !precisions.int8_attention || has_int8_attention, errc::no_gpu,
          "--attention-precision int8 needs an H100 or H200, a build with nvcc, --kernels auto or hopper, and a "
          "--precision other than float32; use --attention-precision auto");
  return lineup;
}

std::optional<Kernel> Lineup::forced(Operation operation) const {
  if (operation == Operation::sparse_attention && sparse) return sparse;
  if (set != Set::hopper) return std::nullopt;
  return operation == Operation::fp8_product ? Kernel::row_scales : Kernel::hopper;
}

std::vector<Kernel> Lineup::candidates(Operation operation) const {
  const bool own = set != Set::plain && built_with_cuda();
  const auto competes = [&](Kernel kernel) {
    switch (kernel) {
      case Kernel::hopper:
        return on_hopper && own && (set != Set::portable || forced(operation) == kernel);
      case Kernel::nvidia:
        return own && with_nvidia;
      case Kernel::portable:
      case Kernel::cudnn_ragged:
        return own;
      case Kernel::cudnn:
        return set != Set::plain;
      case Kernel::row_scales:  // On Hopper it is another kernel than a B200 would run.
        return set != Set::portable || !on_hopper;
      default:
        return true;
    }
  };
  std::vector<Kernel> all = KernelChoice::built_in().ranked.at(operation);
  if (operation == Operation::sparse_attention) all.insert(all.end() - 1, Kernel::nvidia);
  std::erase_if(all, std::not_fn(competes));
  return all;
}

std::vector<Contest> Lineup::contests(const ServedShapes& shapes, const Precisions& precisions) const {
  std::vector<Contest> all;
  const auto attention = [&](Operation operation, AttentionShape shape) {
    if (operation != Operation::sparse_attention) shape = {shape.sequences, shape.rows, shape.heads, shape.head_size};
    all.push_back({operation, candidates(operation), std::move(shape)});
  };
  const auto products = [&](Operation operation, Rounding rounding, std::vector<ProductShape> of) {
    if (!of.empty())
      all.push_back({operation, candidates(operation), {}, std::move(of), static_cast<cuda::Rounding>(rounding)});
  };
  const auto rounded_to = [&](Rounding rounding) {
    std::vector<ProductShape> found;
    if (precisions.dit_rounding() == rounding) found = shapes.products;
    if (precisions.decoder_rounding() == rounding)
      std::ranges::copy(shapes.decoder_products, std::back_inserter(found));
    return found;
  };

  // In float32 there is nothing to choose, unless the decoder is in INT8.
  if (precisions.type() == at::kBFloat16) {
    attention(Operation::attention, shapes.attention);
    if (!shapes.attention.tile_sizes.empty()) attention(Operation::sparse_attention, shapes.attention);
    if (precisions.int8_attention && shapes.attention.head_size == cuda::RoundedHeads::head_size)
      attention(Operation::int8_attention, shapes.attention);
    if (shapes.decoder_attention) attention(Operation::decoder_attention, *shapes.decoder_attention);
    std::vector<ProductShape> gated = rounded_to(Rounding::none);
    std::erase_if(gated, [](const ProductShape& shape) { return shape.activation != cuda::Activation::swiglu; });
    products(Operation::swiglu_product, Rounding::none, gated);
    products(Operation::side_product, precisions.dit_rounding(), shapes.products);
    // In 8 bits, its other form is made of the product that wins below.
    if (precisions.dit_rounding() != Rounding::none) std::erase(all.back().candidates, Kernel::cublas);
  }
  products(Operation::fp8_product, Rounding::float8, rounded_to(Rounding::float8));
  products(Operation::int8_product, Rounding::int8, rounded_to(Rounding::int8));
  std::erase_if(all, [](const Contest& contest) { return contest.candidates.empty(); });
  return all;
}

}  // namespace backlot::tensor
