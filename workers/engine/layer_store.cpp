#include "workers/engine/layer_store.hpp"

#include <ATen/ops/cat.h>

namespace backlot::tensor {

LayerStore LayerStore::operator/(std::string_view name) const {
  LayerStore below = *this;
  below.weights_ = weights_ / name;
  below.updates_ = updates_ / name;
  below.prefix_.append(name).append(".");
  return below;
}

LayerStore LayerStore::plus(Updates updates) const {
  LayerStore sum = *this;
  sum.updates_ = std::move(updates);
  return sum;
}

Linear LayerStore::linear(const std::vector<std::string>& names, std::int64_t in, std::int64_t out,
                          Rounding rounding) const {
  Linear& layer = loaded_->layers[prefix_ + names.front()];
  if (!layer.weight.defined()) {
    // Weights for INT8 are rounded once, from float32.
    const Weights weights = rounding == Rounding::int8 ? weights_.as(at::kFloat) : weights_;
    std::vector<Linear> parts;
    parts.reserve(names.size());
    for (const std::string& name : names) parts.push_back(Linear::load(weights / name, in, out, Bias::yes));
    layer = parts.size() == 1 ? parts.front() : Linear::joined(parts);
    layer.round_to(rounding, type());
  }
  if (updates_.digest().empty()) return layer;

  std::vector<SideUpdate> sides;
  std::vector<Tensor> biases;
  for (const std::string& name : names) {
    sides.push_back((updates_ / name).side({out, in}));
    biases.push_back((updates_ / name).added_to(layer.bias.narrow(0, std::ssize(biases) * out, out), "bias"));
  }
  Linear sum = layer.plus(joined_sides(sides, layer.weight.new_empty({}, at::kFloat).expand({out, in})));
  sum.bias = at::cat(biases);
  return sum;
}

Tensor LayerStore::values(const std::string& name, at::IntArrayRef shape) const {
  Tensor& values = loaded_->values[prefix_ + name];
  if (!values.defined()) values = weights_.as(at::kFloat).load(name, shape);
  return updates_.added_to(values, name);
}

}  // namespace backlot::tensor
