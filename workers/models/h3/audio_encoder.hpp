#pragma once

#include "workers/engine/layers.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// The block that narrows the audio encoder's rows to the latents' channels.
class AudioProjection {
public:
  AudioProjection(const tensor::Weights& weights, std::int64_t width, std::int64_t channels, std::int64_t heads);

  /// [sound, time, width] to [sound, time, channels].
  Tensor operator()(const Tensor& x) const;

private:
  struct LayerNorm {
    Tensor weight;
    Tensor bias;

    Tensor operator()(const Tensor& x) const;
  };

  std::int64_t heads_;
  LayerNorm norm1_, norm2_, norm3_, mlp_norm_;
  tensor::Linear qkv_, attention_out_, shortcut_, gate_, up_, down_;
};

/// The audio VAE's encoder, in float32. Every rank runs all of it.
class AudioEncoder {
public:
  AudioEncoder(const tensor::Weights& weights, const AudioConfig& config);

  /// Samples [left and right, time] as the DiT's rows, normalised: [left then right, channel].
  Tensor operator()(const Tensor& samples) const;

private:
  /// A snake without filters, and a convolution.
  struct Step {
    Tensor alpha;
    tensor::Convolution convolution;
    std::int64_t stride = 1;

    Tensor operator()(const Tensor& x) const;
  };
  struct Stage {
    std::vector<std::pair<Step, Step>> residuals;
    Step down;
  };

  tensor::Convolution in_;
  std::vector<Stage> stages_;
  Step out_;
  AudioProjection projection_;
  tensor::Linear mean_;
  Tensor centre_;
  Tensor deviation_;
};

}  // namespace backlot::h3
