#pragma once

#include <map>
#include <memory>

#include "workers/engine/layers.hpp"

namespace backlot::tensor {

/// A module's view of a transformer's parameters, each of which is loaded once. A model is built from one store, and
/// again from plus() for a request's LoRAs: the second shares every weight, and needs no code of its own.
class LayerStore {
public:
  /// The weights' source must last until the first model is built.
  explicit LayerStore(const Weights& weights) : weights_{weights} {}

  LayerStore operator/(std::string_view name) const;
  LayerStore operator/(std::int64_t index) const { return *this / std::to_string(index); }
  /// For the store of a whole transformer.
  LayerStore plus(Updates updates) const;

  /// One layer with the outputs of all that are named, in turn.
  Linear linear(const std::vector<std::string>& names, std::int64_t in, std::int64_t out,
                Rounding rounding = Rounding::none) const;
  /// A small parameter, in float32.
  Tensor values(const std::string& name, at::IntArrayRef shape) const;

  at::ScalarType type() const { return weights_.type(); }

private:
  struct Loaded {
    std::map<std::string, Linear> layers;
    std::map<std::string, Tensor> values;
  };

  Weights weights_;
  Updates updates_;
  std::string prefix_;
  std::shared_ptr<Loaded> loaded_ = std::make_shared<Loaded>();
};

}  // namespace backlot::tensor
