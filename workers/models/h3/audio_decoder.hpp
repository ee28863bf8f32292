#pragma once

#include "workers/engine/weights.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/tensor/ops.hpp"

namespace backlot::h3 {

/// The audio VAE's decoder, a BigVGAN. It is always float32, since less is audible.
class AudioDecoder {
public:
  AudioDecoder(const tensor::Weights& weights, const AudioConfig& config);

  /// Normalised latents [left and right, channel, time] to samples [left and right, 800 · time], not yet clamped.
  Tensor operator()(const Tensor& latents) const;

private:
  /// x + second(snake(first(snake(x))))
  struct Unit {
    tensor::Snake snake1;
    tensor::Convolution first;
    tensor::Snake snake2;
    tensor::Convolution second;
  };
  /// Multiplies the sample rate and halves the channels, then takes the mean of its branches.
  struct Stage {
    std::int64_t rate = 0;
    Tensor weight;  ///< Of a transposed convolution: [in, out, taps].
    Tensor bias;
    std::vector<std::vector<Unit>> branches;
  };

  Tensor mean_;
  Tensor deviation_;
  tensor::Convolution in_;
  tensor::Convolution pre_;
  std::vector<Stage> stages_;
  tensor::Snake post_snake_;
  tensor::Convolution post_;
};

}  // namespace backlot::h3
