#include "workers/models/h3/vision_tower.hpp"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cartesian_prod.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "workers/contract/inputs.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::h3 {
namespace {

constexpr int vision_patch_pixels = 16;
constexpr int vision_patch_frames = 2;
constexpr int patches_per_token = 4;
constexpr double epsilon = 1e-6;
constexpr double rope_theta = 1e4;

Size size_of(const Tensor& images) { return {static_cast<int>(images.size(3)), static_cast<int>(images.size(2))}; }

/// In patches.
Size grid_of(Size seen) { return {seen.width / vision_patch_pixels, seen.height / vision_patch_pixels}; }

/// Values that are listed row by row, in the order of the patches: [patch, values], by blocks of 2x2.
Tensor by_blocks(const Tensor& values, Size grid) {
  return values.reshape({grid.height / 2, 2, grid.width / 2, 2, -1}).transpose(1, 2).flatten(0, 3);
}

}  // namespace

VisionTower::VisionTower(const tensor::Weights& weights, const VisionConfig& config, std::int64_t text_width)
    : config_{config}, device_{weights.device()}, type_{weights.type()} {
  const auto read = [](const tensor::Weights& layer, at::IntArrayRef shape) {
    return Parameters{shape.size() > 1 ? layer.read("weight", shape, tensor::Home::host) : layer.load("weight", shape),
                      layer.load("bias", {shape[0]})};
  };
  const tensor::Weights visual = weights / "model.visual";
  const std::int64_t width = config.width;
  patch_in_ =
      read(visual / "patch_embed.proj", {width, 3, vision_patch_frames, vision_patch_pixels, vision_patch_pixels});
  position_table_ =
      visual.read("pos_embed.weight", {config.position_side * config.position_side, width}, tensor::Home::host);

  for (int index = 0; index < config.layers; ++index) {
    const tensor::Weights layer = visual / "blocks" / index;
    layers_.push_back({read(layer / "norm1", {width}),
                       read(layer / "attn.qkv", {3 * width, width}),
                       read(layer / "attn.proj", {width, width}),
                       {read(layer / "norm2", {width}), read(layer / "mlp.linear_fc1", {config.ffn_width, width}),
                        read(layer / "mlp.linear_fc2", {width, config.ffn_width})}});
  }

  const std::int64_t joined = patches_per_token * width;
  const auto merger = [&](const tensor::Weights& from, std::int64_t norm_width) {
    return Mlp{read(from / "norm", {norm_width}), read(from / "linear_fc1", {joined, joined}),
               read(from / "linear_fc2", {text_width, joined})};
  };
  merger_ = merger(visual / "merger", width);
  for (int index = 0; index < std::ssize(config.deepstack_layers); ++index) {
    deepstack_mergers_.push_back(merger(visual / "deepstack_merger_list" / index, joined));
  }
}

void VisionTower::settle_if_it_fits(std::int64_t room) {
  std::vector matrices{&patch_in_.weight, &position_table_, &merger_.up.weight, &merger_.down.weight};
  for (Layer& layer : layers_) {
    matrices.insert(matrices.end(),
                    {&layer.qkv.weight, &layer.out.weight, &layer.mlp.up.weight, &layer.mlp.down.weight});
  }
  for (Mlp& merger : deepstack_mergers_) matrices.insert(matrices.end(), {&merger.up.weight, &merger.down.weight});

  for (const Tensor* matrix : matrices) room -= matrix->numel() * static_cast<std::int64_t>(at::elementSize(type_));
  if (room < 0) return;
  for (Tensor* matrix : matrices) *matrix = fetch(*matrix);
}

Tensor VisionTower::fetch(const Tensor& weight) const {
  return weight.is_cuda() ? weight : tensor::upload(weight, device_, type_);
}

Tensor VisionTower::linear(const Parameters& layer, const Tensor& x) const {
  return tensor::Linear{fetch(layer.weight).flatten(1), layer.bias}(x);
}

/// Over as many of x's values at a time as the weight has: one patch's, or one token's.
Tensor VisionTower::norm(const Parameters& layer, const Tensor& x) const {
  const std::int64_t width = layer.weight.size(0);
  return at::layer_norm(x.view({-1, width}), {width}, layer.weight, layer.bias, epsilon).view_as(x);
}

Tensor VisionTower::patches(const Tensor& frames, Size seen) const {
  Tensor shown = frames.slice(0, 0, {}, frames_between_seen).contiguous();
  // On the CPU and on bytes, whose rounding is part of the result.
  if (seen != size_of(frames))
    shown = at::_upsample_bicubic2d_aa(shown, {seen.height, seen.width}, /*align_corners=*/false);
  Tensor values = (shown.to(device_).to(at::kFloat) / 255 - 0.5) / 0.5;
  if (values.size(0) % vision_patch_frames != 0) values = at::cat({values, values.slice(0, -1)});
  const Size grid = grid_of(seen);
  return values
      .view(
          {-1, vision_patch_frames, 3, grid.height / 2, 2, vision_patch_pixels, grid.width / 2, 2, vision_patch_pixels})
      .permute({0, 3, 6, 4, 7, 2, 1, 5, 8})
      .reshape({values.size(0) / vision_patch_frames, grid.height * grid.width, -1});
}

Tensor VisionTower::embed_positions(Size grid) const {
  const std::int64_t side = config_.position_side;
  const Tensor table = fetch(position_table_).to(at::kFloat).t().contiguous().view({1, -1, side, side});
  const Tensor sampled = at::upsample_bilinear2d(table, {grid.height, grid.width}, /*align_corners=*/true);
  return by_blocks(sampled[0].permute({1, 2, 0}), grid).to(type_);
}

tensor::Rotation VisionTower::rotation_for(Size grid) const {
  const Tensor places = at::cartesian_prod({at::arange(grid.height, device_), at::arange(grid.width, device_)});
  const std::int64_t frequencies = config_.width / config_.heads / 4;
  return tensor::Rotation::by(tensor::angles(by_blocks(places, grid), frequencies, rope_theta));
}

// Unlike the other transformers' queries and keys, these are not normalised.
Tensor VisionTower::attend(const Layer& layer, const Tensor& x, const tensor::Rotation& rotation) const {
  const Tensor qkv = linear(layer.qkv, norm(layer.norm, x)).unflatten(2, {3 * config_.heads, -1});
  const Tensor qk = qkv.narrow(2, 0, 2 * config_.heads);
  const auto halves = qk.to(at::kFloat).chunk(2, 3);
  const Tensor cos = rotation.cos.unsqueeze(1);
  const Tensor sin = rotation.sin.unsqueeze(1);
  qk.copy_(at::cat({halves[0] * cos - halves[1] * sin, halves[1] * cos + halves[0] * sin}, 3));
  return linear(layer.out, attention(qkv, config_.heads, tensor::Mask::none)).view_as(x);
}

Tensor VisionTower::merge(const Mlp& merger, const Tensor& x) const {
  const Tensor joined = norm(merger.norm, x).view({-1, patches_per_token * config_.width});
  return linear(merger.down, at::gelu(linear(merger.up, joined)));
}

ImageFeatures VisionTower::operator()(const Tensor& frames, Size seen) const {
  const Size grid = grid_of(seen);
  const tensor::Rotation rotation = rotation_for(grid);
  const Tensor x = linear(patch_in_, patches(frames, seen).to(type_)).add_(embed_positions(grid));

  ImageFeatures features;
  for (int index = 0; index < config_.layers; ++index) {
    const Mlp& mlp = layers_[index].mlp;
    x.add_(attend(layers_[index], x, rotation));
    x.add_(linear(mlp.down, at::gelu(linear(mlp.up, norm(mlp.norm, x)), "tanh")));
    if (std::ranges::count(config_.deepstack_layers, index) > 0) {
      features.deepstack.push_back(merge(deepstack_mergers_[features.deepstack.size()], x));
    }
  }
  features.embeddings = merge(merger_, x);
  return features;
}

}  // namespace backlot::h3
