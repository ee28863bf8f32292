#include "workers/engine/layers.hpp"

#include <algorithm>
#include <utility>

#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/block_diag.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/stack.h>

#include "scheduler/base/error.hpp"
#include "workers/tensor/side_product.hpp"

namespace backlot::tensor {
namespace {

/// Most CPUs have no 16-bit products, and ATen's stand-in is many times slower than widening. A GPU's products also
/// accumulate in float32 and round once.
bool must_widen(const Tensor& x) { return x.is_cpu() && x.element_size() == 2; }

Tensor wide(const Tensor& x) { return x.defined() ? x.to(at::kFloat) : x; }

/// The kernel for INT8 turns values in tf32, which would be a second rounding.
Operand rounded_weight(const Tensor& weight, Rounding rounding) {
  return rounding == Rounding::int8 ? plain::to_int8(weight) : to_float8(weight);
}

/// Tensor cores want rows of a multiple of this length.
constexpr std::int64_t rank_multiple = 16;

/// Gives the layer that side, in the form that its products take.
void set_side(Linear& layer, SideUpdate side) {
  const Rounding rounding = layer.rounding();
  const at::ScalarType type = rounding == Rounding::none ? layer.weight.scalar_type() : layer.result_type;
  if (side.down.defined()) {
    const std::int64_t padding = (rank_multiple - side.down.size(0) % rank_multiple) % rank_multiple;
    side = {at::constant_pad_nd(side.down, {0, 0, 0, padding}), at::constant_pad_nd(side.up, {0, padding})};
    const Operand down = rounding == Rounding::none ? Operand{side.down.to(type)} : rounded_weight(side.down, rounding);
    side.down = down.values.contiguous();
    layer.side_scales = down.scales;
  } else if (rounding == Rounding::int8) {
    side.up = turned(side.up);
  }
  layer.side = {side.down, side.up.to(type).contiguous()};
}

/// The layer's side as set_side() was given it.
SideUpdate plain_side(const Linear& layer) {
  SideUpdate side{
      layer.side_scales.defined() ? Operand{layer.side.down, layer.side_scales}.widened() : wide(layer.side.down),
      wide(layer.side.up)};
  if (layer.rounding() != Rounding::int8 || !side.defined()) return side;
  return side.down.defined() ? SideUpdate{turned(side.down), side.up} : SideUpdate{.up = turned(side.up)};
}

Tensor product_with_side(const Linear& layer, const Operand& x, bool gated) {
  const Linear down{.weight = layer.side.down, .scales = layer.side_scales, .result_type = layer.result_type};
  Tensor input = down.weight.defined() ? down.of(x) : x.values;
  if (!down.weight.defined() && x.scales.defined()) input = x.values.to(layer.result_type).mul_(x.scales);
  const Operand weight{layer.weight, layer.scales};
  if (!layer.bias.defined()) return side_product(x, weight, {input, layer.side.up}, gated);
  if (input.element_size() > 2) return side_product(x, weight, {input, layer.side.up}, gated).add_(layer.bias);

  // Added to a sum in 16 bits, a bias would round it again, and so it joins the side. Two columns hold it in full.
  const Tensor coarse = layer.bias.to(input.scalar_type());
  const Tensor columns = at::stack({coarse, (layer.bias - coarse).to(input.scalar_type())}, 1);
  const Side side{at::constant_pad_nd(input, {0, rank_multiple}, 1),
                  at::cat({layer.side.up, at::constant_pad_nd(columns, {0, rank_multiple - 2})}, 1)};
  return side_product(x, weight, side, gated);
}

Operand activated_in_float8(const Linear& up, const Operand& x, Activation activation) {
  if (up.side.defined()) return activated_to_float8(up.of(x), activation);
  return activated_float8_product(x, {up.weight, up.scales}, up.bias, activation);
}

}  // namespace

SideUpdate joined_sides(const std::vector<SideUpdate>& sides, const Tensor& like) {
  if (std::ranges::none_of(sides, &SideUpdate::defined)) return {};
  const bool whole =
      std::ranges::any_of(sides, [](const SideUpdate& side) { return side.defined() && !side.down.defined(); });
  std::vector<Tensor> downs;
  std::vector<Tensor> ups;
  for (const SideUpdate& side : sides) {
    if (whole) {
      ups.push_back(side.defined() ? side.whole() : like.new_zeros(like.sizes()));
    } else {
      downs.push_back(side.defined() ? side.down : like.narrow(0, 0, 0));
      ups.push_back(side.defined() ? side.up : like.narrow(1, 0, 0));
    }
  }
  return whole ? SideUpdate{.up = at::cat(ups)} : SideUpdate{at::cat(downs), at::block_diag(ups)};
}

Linear Linear::load(const Weights& weights, std::int64_t in, std::int64_t out, Bias bias) {
  const auto [weight, side] = weights.load_split("weight", {out, in});
  Linear layer{.weight = weight, .bias = bias == Bias::yes ? weights.load("bias", {out}) : Tensor{}};
  if (side.defined()) set_side(layer, side);
  return layer;
}

Linear Linear::load_for(Rounding rounding, const Weights& weights, std::int64_t in, std::int64_t out, Bias bias) {
  if (rounding != Rounding::int8) return load(weights, in, out, bias);
  const Weights in_float32 = weights.as(at::kFloat);
  const std::optional<Int8Weight> stored = weights.load_int8("weight", {out, in});
  if (!stored) return load(in_float32, in, out, bias);
  return {stored->values, bias == Bias::yes ? in_float32.load("bias", {out}) : Tensor{}, stored->scales, stored->side};
}

Linear Linear::joined(const std::vector<Linear>& layers) {
  const bool in_int8 = std::ranges::any_of(layers, [](const Linear& layer) { return layer.scales.defined(); });
  std::vector<Tensor> weights;
  std::vector<Tensor> scales;
  for (const Linear& layer : layers) {
    const bool lags = in_int8 && !layer.scales.defined();  // An adapter has replaced it.
    const Operand part = lags ? rounded_weight(layer.weight, Rounding::int8) : Operand{layer.weight, layer.scales};
    weights.push_back(part.values);
    scales.push_back(part.scales);
  }
  const Tensor like = in_int8 ? scales.front().expand_as(weights.front()) : weights.front();
  std::vector<SideUpdate> sides(layers.size());
  std::ranges::transform(layers, sides.begin(), &Linear::side);
  std::vector<Tensor> biases(layers.size());
  std::ranges::transform(layers, biases.begin(), &Linear::bias);
  return {.weight = at::cat(weights),
          .bias = biases.front().defined() ? at::cat(biases) : Tensor{},
          .scales = in_int8 ? at::cat(scales) : Tensor{},
          .side = joined_sides(sides, like)};
}

Linear Linear::plus(const SideUpdate& more) const {
  if (!more.defined()) return *this;
  Linear sum{.weight = weight, .bias = bias, .scales = scales, .result_type = result_type};
  set_side(sum, plain_side(*this) + more);
  return sum;
}

Linear Linear::plus(const Updates& updates) const {
  Linear sum = plus(updates.side(weight.sizes()));
  if (bias.defined()) sum.bias = updates.added_to(bias, "bias");
  return sum;
}

Linear Linear::with_outputs(const Cut& cut) const {
  Linear part = *this;
  for (Tensor* rows : {&part.weight, &part.bias, &part.scales, &part.side.up}) {
    if (rows->defined()) *rows = cut(*rows);
  }
  return part;
}

Linear Linear::with_inputs(const Cut& cut) const {
  Linear part = *this;
  for (Tensor* columns : {&part.weight, side.down.defined() ? &part.side.down : &part.side.up}) {
    if (columns->defined()) *columns = cut(*columns);
  }
  return part;
}

void Linear::round_to(Rounding rounding, at::ScalarType results) {
  if (rounding == Rounding::none) return;
  invariant(rounding == Rounding::float8 ? results == at::kBFloat16 : scales.defined() || !side.defined(),
            "a layer suits its rounding");
  Operand rounded = scales.defined() ? Operand{weight, scales} : rounded_weight(weight, rounding);
  weight = std::move(rounded.values);
  scales = std::move(rounded.scales);
  result_type = results;
  if (side.defined()) set_side(*this, side);
}

Tensor Linear::of(const Operand& x) const {
  if (x.rounding() == Rounding::none) return (*this)(x.values);
  if (side.defined()) return product_with_side(*this, x, /*gated=*/false);
  if (x.rounding() == Rounding::int8) return int8_product(x, {weight, scales}, {result_type, bias});
  return float8_product(x, {weight, scales}, bias);
}

Tensor Linear::operator()(const Tensor& x) const {
  if (scales.defined()) return of(rounding() == Rounding::int8 ? to_int8(x) : to_float8(x));
  // An adapter's update may have left a weight or a bias in float32.
  const bool delicate = weight.scalar_type() != x.scalar_type() ||
                        (bias.defined() && bias.scalar_type() != x.scalar_type() && !side.defined());
  if (must_widen(x) || (delicate && x.element_size() == 2)) {
    return Linear{.weight = wide(weight), .bias = wide(bias), .side = {wide(side.down), wide(side.up)}}(wide(x)).to(
        x.scalar_type());
  }
  if (!side.defined()) return at::linear(x, weight, bias);
  return product_with_side(*this, {x.flatten(0, -2)}, /*gated=*/false).unflatten(0, x.sizes().slice(0, x.dim() - 1));
}

void Linear::add_to(const Tensor& sum, const Operand& x) const {
  if (must_widen(x.values) || bias.defined() || scales.defined() || side.defined()) {
    sum.add_(of(x));
  } else {
    sum.addmm_(x.values, weight.t());
  }
}

Tensor FeedForward::operator()(const Operand& x) const {
  if (up.side.defined() && !up.bias.defined()) return down(product_with_side(up, x, /*gated=*/true));
  if (x.rounding() == Rounding::float8) return down.of(activated_in_float8(up, x, Activation::swiglu));
  if (x.rounding() == Rounding::int8) {
    return down(int8_product(x, {up.weight, up.scales}, {up.result_type, up.bias, Activation::swiglu}));
  }
  const bool fuse = x.values.size(0) >= many_rows && !up.side.defined();
  const Tensor fused = fuse ? fused_swiglu_product(x.values, up.weight, up.bias) : Tensor{};
  return down(fused.defined() ? fused : swiglu(up.of(x)));
}

Tensor GeluFeedForward::operator()(const Operand& x) const {
  if (x.rounding() == Rounding::float8) return down.of(activated_in_float8(up, x, Activation::gelu));
  if (x.rounding() == Rounding::int8 && !up.side.defined()) {
    return down(int8_product(x, {up.weight, up.scales}, {up.result_type, up.bias, Activation::gelu}));
  }
  // On a GPU, this is the approximation by tanh, within cuBLAS's product.
  const bool fuse = x.values.is_cuda() && x.values.size(0) >= many_rows && !up.side.defined() && up.bias.defined() &&
                    up.bias.scalar_type() == x.values.scalar_type();
  if (fuse) return down(at::_addmm_activation(up.bias, x.values, up.weight.t(), 1, 1, /*use_gelu=*/true));
  return down(plain::activated(up.of(x), Activation::gelu));
}

Tensor angles(const Tensor& positions, std::int64_t count, double theta) {
  const Tensor exponents = at::arange(count, positions.options().dtype(at::kDouble)) / -static_cast<double>(count);
  return (positions.to(at::kFloat).unsqueeze(2) * at::pow(theta, exponents).to(at::kFloat)).flatten(1);
}

void Residual::add(Tensor branch, Tensor gate) {
  value();
  pending_ = {std::move(branch), std::move(gate)};
}

Tensor Residual::norm(const RmsNorm& norm, const Modulation& modulation) {
  return norm_modulate(x_, std::exchange(pending_, {}), norm, modulation, classes_, type_);
}

Operand Residual::operand(const RmsNorm& norm, const Modulation& modulation, Rounding rounding) {
  if (rounding == Rounding::none) return {this->norm(norm, modulation)};
  const auto rounded = rounding == Rounding::int8 ? norm_to_int8 : norm_to_float8;
  return rounded(x_, std::exchange(pending_, {}), norm, modulation, classes_, type_);
}

const Tensor& Residual::value() {
  if (pending_.branch.defined()) gated_residual(x_, std::exchange(pending_, {}), classes_);
  return x_;
}

}  // namespace backlot::tensor
