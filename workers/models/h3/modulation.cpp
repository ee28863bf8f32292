#include "workers/models/h3/modulation.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/layout.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {
namespace {

using tensor::Linear;

constexpr std::int64_t tags = 3;

/// For each t [count, 1] from 0 to 1, the point on the line between the two nearest rows.
Tensor interpolated(const Tensor& curve, const Tensor& t) {
  const std::int64_t last = curve.size(0) - 1;
  const Tensor place = t.clamp(0, 1) * last;
  const Tensor below = place.floor().clamp_max(last - 1);
  const Tensor row = below.flatten().to(at::kLong);
  return curve.index_select(0, row).lerp(curve.index_select(0, row + 1), place - below);
}

}  // namespace

AdaLn::AdaLn(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group,
             std::int64_t cache_bytes)
    : config_{config},
      group_{&group},
      type_{weights.type()},
      classes_{config.takes_references ? std::ssize(row_classes) : given_sound_class},
      cache_{cache_bytes} {
  if (config.curve_points > 0) {
    curve_ = weights.as(at::kFloat).load(curve_table, {config.curve_points, config.time_width});
  } else {
    const tensor::Weights time = weights.as(at::kFloat) / "time_embedder";
    time1_ = Linear::load(time / "linear_1", config.time_features, config.time_hidden_width, tensor::Bias::yes);
    time2_ = Linear::load(time / "linear_2", config.time_hidden_width, config.time_width, tensor::Bias::yes);
  }

  const auto on_host = [&](const tensor::Weights& linear, std::int64_t vectors) {
    return HostLinear{linear.defer("weight", {vectors * config.width, config.time_width}),
                      linear.defer("bias", {vectors * config.width})};
  };
  for (int layer = 0; layer < config.layers; ++layer) {
    blocks_.push_back(on_host(weights / "transformer_blocks" / layer / "adaln_proj.linear", tags * 6));
  }
  output_ = on_host(weights / "norm_out.linear", 2);
}

ModulationTable AdaLn::table(const Schedule& schedule, const tensor::Updates& updates) {
  const bool changes_time = updates.change("time_embedder");
  const bool changes = changes_time || updates.change("adaln_proj") || updates.change("norm_out.linear");
  const std::pair key{schedule, changes ? updates.digest() : ""};
  if (const ModulationTable* cached = cache_.find(key)) return *cached;

  const Tensor time = embed_time(schedule, updates);
  ModulationTable made = changes && !changes_time ? table(schedule) : tabulate(time);
  if (changes) made = plus(made, time, updates);
  cache_.keep(key, made, made.bytes());
  return made;
}

Tensor AdaLn::embed_time(const Schedule& schedule, const tensor::Updates& updates) const {
  std::vector<float> timesteps;
  for (const RowClass& row_class : std::span{row_classes}.first(classes_)) {
    for (int step = 0; step < schedule.steps(); ++step) timesteps.push_back(row_class.timestep(schedule, step));
  }
  const Tensor t = at::tensor(timesteps).to(group_->device()).unsqueeze(1);
  if (curve_.defined()) return interpolated(curve_, t).unflatten(0, {classes_, -1});
  const Tensor angles = tensor::angles(t, config_.time_features / 2, 1e4);
  const Tensor hidden = time1_.plus(updates / "time_embedder.linear_1")(at::cat({angles.cos(), angles.sin()}, 1));
  const Tensor embedded = at::silu(time2_.plus(updates / "time_embedder.linear_2")(at::silu(hidden)));
  return embedded.to(type_).unflatten(0, {classes_, -1});
}

ModulationTable AdaLn::tabulate(const Tensor& time) const {
  const std::int64_t steps = time.size(1);
  const auto fetch = [&](const tensor::Fetch& weight) { return weight(group_->device(), time.scalar_type()); };

  const Range mine = group_->share(config_.layers);
  const Tensor blocks = time.new_empty({mine.count, steps, 6, classes_, config_.width}, type_);
  for (std::int64_t index = 0; index < mine.count; ++index) {
    const HostLinear& layer = blocks_[mine.first + index];
    const auto biases = fetch(layer.bias).chunk(tags);
    const auto weights = fetch(layer.weight).chunk(tags);
    for (int row_class = 0; row_class < classes_; ++row_class) {
      const auto tag = static_cast<int>(row_classes[row_class].tag);
      const Tensor vectors = Linear{weights[tag], biases[tag]}(time[row_class]);
      blocks[index].select(2, row_class).copy_(vectors.view({steps, 6, -1}));
    }
  }
  const Tensor output = Linear{fetch(output_.weight), fetch(output_.bias)}(time).view({classes_, steps, 2, -1});
  return {group_->all_gather(blocks, [&](int rank) { return group_->share(config_.layers, rank).count; }),
          output.permute({1, 2, 0, 3}).to(type_).contiguous()};
}

ModulationTable AdaLn::plus(const ModulationTable& table, const Tensor& time, const tensor::Updates& updates) const {
  const Tensor wide = time.to(at::kFloat);
  // [row class, step, vector, width]
  const auto gain_of = [&](const tensor::Updates& linear, std::int64_t vectors) {
    const std::int64_t outputs = vectors * config_.width;
    const tensor::SideUpdate weight = linear.side({outputs, config_.time_width});
    const tensor::SideUpdate bias = linear.side({outputs}, "bias");
    const Tensor gain = weight.defined() ? Linear{weight.up}(weight.down.defined() ? Linear{weight.down}(wide) : wide)
                                         : wide.new_zeros({classes_, time.size(1), outputs});
    return (bias.defined() ? gain.add_(bias.up) : gain).unflatten(2, {vectors, -1});
  };
  ModulationTable sum{
      table.blocks.new_empty(table.blocks.sizes()),
      tensor::fairly_rounded_sum(table.output, gain_of(updates / "norm_out.linear", 2).permute({1, 2, 0, 3}))};
  for (int layer = 0; layer < config_.layers; ++layer) {
    const Tensor gain = gain_of(updates / "transformer_blocks" / layer / "adaln_proj.linear", tags * 6);
    std::vector<Tensor> by_class(classes_);
    for (int row_class = 0; row_class < classes_; ++row_class) {
      by_class[row_class] = gain[row_class].chunk(tags, 1)[static_cast<int>(row_classes[row_class].tag)];
    }
    sum.blocks[layer].copy_(tensor::fairly_rounded_sum(table.blocks[layer], at::stack(by_class, 2)));
  }
  return sum;
}

}  // namespace backlot::h3
