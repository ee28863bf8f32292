#pragma once

#include "workers/engine/layers.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// What the text encoder takes from pictures. Each tensor is [token, text width].
struct ImageFeatures {
  Tensor embeddings;
  std::vector<Tensor> deepstack;  ///< To add after each of its first layers.
};

/// Qwen3-VL's vision tower. Most renders do not run it, so its matrices (1.1 GiB in the release) start on the host,
/// from where they pass through the device as they are used. Every rank runs all of it.
class VisionTower {
public:
  VisionTower(const tensor::Weights& weights, const VisionConfig& config, std::int64_t text_width);

  /// Keeps the matrices on the device from now on, if they take no more than `room` bytes there.
  void settle_if_it_fits(std::int64_t room);

  /// An image or a video, as bytes [frame, RGB, y, x] on the CPU, is `seen` at that size in pairs of frames. These are
  /// [pair, patch, values] in float32 on the device. The four patches of a token are consecutive.
  Tensor patches(const Tensor& frames, Size seen) const;

  ImageFeatures operator()(const Tensor& frames, Size seen) const;

private:
  /// A linear layer's or a norm's. Only a linear layer's weight can be on the host.
  struct Parameters {
    Tensor weight;
    Tensor bias;
  };
  struct Mlp {
    Parameters norm;
    Parameters up;
    Parameters down;
  };
  struct Layer {
    Parameters norm;
    Parameters qkv;
    Parameters out;
    Mlp mlp;
  };

  Tensor fetch(const Tensor& weight) const;
  Tensor linear(const Parameters& layer, const Tensor& x) const;
  Tensor norm(const Parameters& layer, const Tensor& x) const;
  Tensor embed_positions(Size grid) const;
  tensor::Rotation rotation_for(Size grid) const;
  Tensor attend(const Layer& layer, const Tensor& x, const tensor::Rotation& rotation) const;
  Tensor merge(const Mlp& merger, const Tensor& x) const;

  VisionConfig config_;
  at::Device device_;
  at::ScalarType type_;
  Parameters patch_in_;
  Tensor position_table_;
  std::vector<Layer> layers_;
  Mlp merger_;
  std::vector<Mlp> deepstack_mergers_;
};

}  // namespace backlot::h3
