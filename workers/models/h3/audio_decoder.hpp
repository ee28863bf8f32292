#pragma once

#include "workers/engine/vocoder.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// The audio VAE's decoder, a BigVGAN. It is always float32, since less is audible.
class AudioDecoder {
public:
  AudioDecoder(const tensor::Weights& weights, const AudioConfig& config);

  /// Normalised latents [left and right, channel, time] to samples [left and right, 800 · time], not yet clamped.
  Tensor operator()(const Tensor& latents) const;

private:
  Tensor mean_;
  Tensor deviation_;
  tensor::Convolution in_;
  tensor::Convolution pre_;
  std::vector<tensor::VocoderStage> stages_;
  tensor::Snake post_snake_;
  tensor::Convolution post_;
};

}  // namespace backlot::h3
