#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>

#include "workers/engine/weights.hpp"

namespace backlot::tensor {

/// What an adapter does to one parameter, at strength s: it gains s·(scale·up·down + delta), or else becomes
/// s·replacement. Tensors are on the host, and undefined where the adapter has none.
struct Change {
  Tensor down;
  Tensor up;
  double scale = 1;
  Tensor delta;
  Tensor replacement;
};

struct Adapter {
  std::filesystem::path file;
  std::string name;                        ///< For clients, so it is no path of this machine.
  std::shared_future<std::string> sha256;  ///< Of the file, which is hashed when this is first asked for.
  std::map<std::string, Change> changes;   ///< By parameter, and already checked against the model's shapes.
  double strength = 1;
  bool always_merged = false;  ///< Its makers round the sum, whatever that loses, and so the model is the rounded one.
};

/// Of a change that has them, in float32 on the device.
SideUpdate factors_of(const Change& change, double strength, at::Device device);

/// Its factors and its delta, likewise.
SideUpdate side_of(const Change& change, double strength, at::Device device);

/// Whether a weight that holds an update may be rounded to `type`.
bool rounding_keeps(const Tensor& update, const Tensor& sum, at::ScalarType type);

/// `base` with the adapter applied. Each changed weight is computed on `device` in float32, so that whoever places it
/// rounds once, but split() leaves an update on the side if that rounding would spoil it. A weight that stays on the
/// host is merged as it is fetched, and so takes no memory of its own there.
/// The fingerprint covers every byte of the adapter.
std::unique_ptr<WeightSource> merged_weights(std::unique_ptr<WeightSource> base, std::shared_ptr<const Adapter> adapter,
                                             at::Device device);

}  // namespace backlot::tensor
