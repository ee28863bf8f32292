#include "workers/models/ltx2/running_convolution.hpp"

#include <ATen/ops/empty.h>

#include "workers/tensor/winograd.hpp"

namespace backlot::ltx2 {
namespace {

constexpr double voxel_epsilon = 1e-8;

}  // namespace

VoxelLayer VoxelLayer::load(const tensor::Weights& weights, std::int64_t in, std::int64_t out,
                            const std::function<Tensor(const Tensor&)>& outputs) {
  return {tensor::VoxelKernel::of(outputs(weights.load("conv.weight", {out, in, 3, 3, 3}))),
          outputs(weights.as(at::kFloat).load("conv.bias", {out}))};
}

Tensor Backlog::extend(at::IntArrayRef shape, const at::TensorOptions& options) {
  const std::int64_t waiting = frames_.defined() ? frames_.size(0) : 0;
  const Tensor larger = at::empty({waiting + shape[0], shape[1], shape[2], shape[3]}, options);
  if (waiting > 0) larger.narrow(0, 0, waiting).copy_(frames_);
  frames_ = larger;
  return frames_.slice(0, waiting);
}

// The rest is copied, or it would keep the memory of all.
Tensor Backlog::take(std::int64_t count) {
  return std::exchange(frames_, frames_.slice(0, count).clone()).narrow(0, 0, count);
}

tensor::VoxelSum RunningConvolution::push(const tensor::VoxelSum& frames, bool last, Backlog* total) {
  using Bands = tensor::Settling::Bands;
  const auto [count, height, width, channels] = frames.shape();
  const auto& [causal, mirrors, group] = surroundings_;
  const bool banded = layer_->for_bands.weight.defined() && height % tensor::winograd::outputs == 0;
  const std::int64_t rows = banded ? height / tensor::winograd::outputs : height;
  // The convolution itself adds plain zeros. Any other border lies in the window.
  const std::int64_t above = mirrors && !banded ? 1 : 0;
  const std::int64_t beside = mirrors || group ? 1 : 0;
  const bool starts = count > 0 && (!window_.all().defined() || window_.all().size(0) == 0);
  const std::int64_t before = !starts ? 0 : causal ? 2 : 1;
  const std::int64_t after = last && !causal ? 1 : 0;

  const Tensor room = window_.extend({before + count + after, rows + 2 * above, width + 2 * beside,
                                      banded ? tensor::winograd::products * channels : channels},
                                     banded ? frames.options().dtype(at::kHalf) : frames.options());
  const Tensor fresh = room.narrow(0, before, count);
  const tensor::Settling settling{input_ == Input::activated ? voxel_epsilon : 0, !banded   ? Bands::none
                                                                                  : mirrors ? Bands::with_mirrors
                                                                                            : Bands::with_zeros};
  settle_voxels(frames, total ? total->extend(frames.shape(), frames.options()) : Tensor{}, settling,
                fresh.narrow(1, above, rows).narrow(2, beside, width));
  if (count > 0) fill_borders(fresh, above > 0);
  const Tensor window = window_.all();
  if (before > 0) room.narrow(0, 0, before).copy_(fresh[0]);
  if (after > 0) window[-1].copy_(window[-2]);

  const std::int64_t complete = window.size(0) - 2;
  if (complete <= 0) return {at::empty({0, height, width, layer_->bias.size(0)}, frames.options()), layer_->bias};
  window_.take(last ? window.size(0) : complete);
  tensor::VoxelSum result =
      convolve_voxels(window, banded ? layer_->for_bands : layer_->kernel, {0, banded ? 0 : 1 - above, 1 - beside});
  result.bias = layer_->bias;
  return result;
}

void RunningConvolution::fill_borders(const Tensor& frames, bool above_and_below) const {
  const auto& [causal, mirrors, group] = surroundings_;
  for (int axis = above_and_below ? 1 : 2; mirrors && axis <= 2; ++axis) {
    frames.select(axis, 0).copy_(frames.select(axis, 2));
    frames.select(axis, -1).copy_(frames.select(axis, -3));
  }
  if (!group) return;

  struct Edge {
    int neighbour;
    Tensor own;
    Tensor border;
  };
  const std::array edges{Edge{group->rank() - 1, frames.select(2, 1), frames.select(2, 0)},
                         Edge{group->rank() + 1, frames.select(2, -2), frames.select(2, -1)}};
  const auto exists = [ranks = group->size()](int rank) { return rank >= 0 && rank < ranks; };
  std::vector<Tensor> sent(group->size());
  std::vector<Tensor> received(group->size());
  for (const auto& [neighbour, own, border] : edges) {
    if (!exists(neighbour)) continue;
    sent[neighbour] = own.contiguous();
    received[neighbour] = own.new_empty(own.sizes());
  }
  group->exchange(std::move(sent), received).finish();
  for (const auto& [neighbour, own, border] : edges) {
    if (exists(neighbour)) {
      border.copy_(received[neighbour]);
    } else if (!mirrors) {
      border.zero_();
    }
  }
}

std::vector<Resnet> Resnet::load(const tensor::Weights& block, int count, std::int64_t width) {
  // Wider ones are at the smallest sizes, and a small part of the work.
  constexpr std::int64_t widest_in_bands = 512;
  const auto layer = [&](const tensor::Weights& weights) {
    VoxelLayer loaded = VoxelLayer::load(weights, width, width);
    if (weights.type() == at::kBFloat16 && width <= widest_in_bands && !weights.device().is_meta())
      loaded.for_bands = tensor::VoxelKernel::for_bands(loaded.kernel.weight);
    return loaded;
  };
  std::vector<Resnet> resnets(count);
  for (int index = 0; index < count; ++index) {
    const tensor::Weights resnet = block / "resnets" / index;
    resnets[index] = {layer(resnet / "conv1"), layer(resnet / "conv2")};
  }
  return resnets;
}

RunningResnets::RunningResnets(const std::vector<Resnet>& resnets, const Surroundings& surroundings) {
  constexpr auto activated = RunningConvolution::Input::activated;
  for (const auto& [first, second] : resnets)
    resnets_.push_back({{first, activated, surroundings}, {second, activated, surroundings}});
}

tensor::VoxelSum RunningResnets::push(tensor::VoxelSum frames, bool last) {
  for (auto& [first, second, skipped] : resnets_) {
    frames = first.push(frames, last, &skipped);
    frames = second.push(frames, last);
    frames.skip = skipped.take(frames.values.size(0));
  }
  return frames;
}

}  // namespace backlot::ltx2
