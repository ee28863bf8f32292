#pragma once

#include <optional>

#include "workers/engine/group.hpp"
#include "workers/engine/weights.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// The video VAE's encoder, for single frames, in float32. Its convolutions are causal in time, so one frame meets
/// only their last slices, and only those are loaded. The ranks share the tiles.
class KeyframeEncoder {
public:
  KeyframeEncoder(const tensor::Weights& weights, const VideoConfig& config, const tensor::Group& group);

  /// Bytes [image, RGB, y, x] as normalised latents [image, channel, y, x], the same on every rank.
  Tensor operator()(const Tensor& images) const;

private:
  /// Pads by reflection.
  struct Convolution {
    Tensor weight;
    Tensor bias;
    std::int64_t stride = 1;

    Tensor operator()(const Tensor& x) const;
  };
  /// A group norm, silu and a convolution.
  struct Unit {
    Tensor norm_weight;
    Tensor norm_bias;
    Convolution convolution;
  };
  struct Block {
    Unit first;
    Unit second;
    std::optional<Convolution> shortcut;
    std::optional<Convolution> downsample;
  };

  Tensor apply(const Unit& unit, const Tensor& x) const;
  /// Normalised pixels to the latents' means and log variances: of one tile, and of whole images.
  Tensor encode_tile(const Tensor& pixels) const;
  Tensor encode(const Tensor& pixels) const;

  VideoConfig config_;
  const tensor::Group* group_;
  Convolution in_;
  std::vector<Block> blocks_;
  Unit out_;
  Convolution quant_;
};

}  // namespace backlot::h3
