#include "workers/models/h3/modulation.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/layout.hpp"

namespace backlot::h3 {
namespace {

using tensor::Linear;

constexpr std::int64_t tags = 3;
constexpr std::int64_t classes = row_classes.size();

}  // namespace

AdaLn::AdaLn(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group,
             std::int64_t cache_bytes)
    : config_{config}, group_{&group}, type_{weights.type()}, cache_{cache_bytes} {
  const tensor::Weights time = weights.as(at::kFloat) / "time_embedder";
  time1_ = Linear::load(time / "linear_1", config.time_features, config.time_hidden_width, tensor::Bias::yes);
  time2_ = Linear::load(time / "linear_2", config.time_hidden_width, config.time_width, tensor::Bias::yes);

  const auto on_host = [&](const tensor::Weights& linear, std::int64_t vectors) {
    return HostLinear{linear.defer("weight", {vectors * config.width, config.time_width}),
                      linear.defer("bias", {vectors * config.width})};
  };
  for (int layer = 0; layer < config.layers; ++layer) {
    blocks_.push_back(on_host(weights / "transformer_blocks" / layer / "adaln_proj.linear", tags * 6));
  }
  output_ = on_host(weights / "norm_out.linear", 2);
}

ModulationTable AdaLn::table(const Schedule& schedule) {
  if (const ModulationTable* cached = cache_.find(schedule)) return *cached;
  ModulationTable table = tabulate(schedule);
  cache_.keep(schedule, table, table.bytes());
  return table;
}

Tensor AdaLn::embed_time(const Schedule& schedule) const {
  std::vector<float> timesteps;
  for (const RowClass& row_class : row_classes) {
    for (int step = 0; step < schedule.steps(); ++step) timesteps.push_back(row_class.timestep(schedule, step));
  }
  const Tensor t = at::tensor(timesteps).to(group_->device()).unsqueeze(1);
  const Tensor angles = tensor::angles(t, config_.time_features / 2, 1e4);
  const Tensor embedded = at::silu(time2_(at::silu(time1_(at::cat({angles.cos(), angles.sin()}, 1)))));
  return embedded.to(type_).unflatten(0, {classes, -1});
}

ModulationTable AdaLn::tabulate(const Schedule& schedule) const {
  const Tensor time = embed_time(schedule);
  const std::int64_t steps = schedule.steps();
  const auto fetch = [&](const tensor::Fetch& weight) { return weight(group_->device(), type_); };

  const Range mine = group_->share(config_.layers);
  const Tensor blocks = time.new_empty({mine.count, steps, 6, classes, config_.width});
  for (std::int64_t index = 0; index < mine.count; ++index) {
    const HostLinear& layer = blocks_[mine.first + index];
    const auto biases = fetch(layer.bias).chunk(tags);
    const auto weights = fetch(layer.weight).chunk(tags);
    for (int row_class = 0; row_class < classes; ++row_class) {
      const auto tag = static_cast<int>(row_classes[row_class].tag);
      const Tensor vectors = Linear{weights[tag], biases[tag]}(time[row_class]);
      blocks[index].select(2, row_class).copy_(vectors.view({steps, 6, -1}));
    }
  }
  const Tensor output = Linear{fetch(output_.weight), fetch(output_.bias)}(time).view({classes, steps, 2, -1});
  return {group_->all_gather(blocks, [&](int rank) { return group_->share(config_.layers, rank).count; }),
          output.permute({1, 2, 0, 3}).contiguous()};
}

}  // namespace backlot::h3
