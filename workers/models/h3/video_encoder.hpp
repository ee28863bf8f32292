#pragma once

#include <optional>

#include "workers/engine/group.hpp"
#include "workers/engine/weights.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// The video VAE's encoder, in float32. The ranks share the tiles.
class VideoEncoder {
public:
  /// Its convolutions are causal in time, so one frame meets only their last slices, and images need no others.
  enum class For { images, videos };

  VideoEncoder(const tensor::Weights& weights, const VideoConfig& config, const tensor::Group& group,
               For use = For::images);

  /// Bytes [frame, RGB, y, x] as normalised latents [channel, frame, y, x], the same on every rank. A video is cut down
  /// to 17n + 5 frames.
  Tensor operator()(const Tensor& frames) const;

private:
  /// Of [frame, channel, y, x]. It pads space by reflection, and time with zeros in front.
  struct Convolution {
    Tensor weight;
    Tensor bias;
    std::int64_t stride = 1;
    std::int64_t time_stride = 1;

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
  /// Normalised pixels to the latents' means and log variances: of one tile, and of a whole image or chunk.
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
