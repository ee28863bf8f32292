#pragma once

#include "workers/engine/weights.hpp"
#include "workers/models/ltx2/config.hpp"
#include "workers/tensor/voxels.hpp"

namespace backlot::ltx2 {

/// Doubles the height and the width of raw latents [frame, y, x, channel]. Its norms span the clip, so every rank runs
/// it whole.
class Upsampler {
public:
  Upsampler(const tensor::Weights& weights, const UpsamplerConfig& config, std::int64_t channels);

  Tensor operator()(const Tensor& latents) const;

private:
  struct Layer {
    tensor::VoxelKernel kernel;
    Tensor bias;         ///< These three are in float32.
    Tensor norm_weight;  ///< Of the group norm that follows it, if one does.
    Tensor norm_bias;
  };
  using Blocks = std::vector<std::pair<Layer, Layer>>;

  Tensor through(const Layer& layer, const Tensor& x) const;
  Tensor through(const Blocks& blocks, Tensor x) const;

  at::ScalarType type_;
  Layer first_;
  Blocks before_;
  Layer enlarging_;
  Blocks after_;
  Layer last_;
};

}  // namespace backlot::ltx2
