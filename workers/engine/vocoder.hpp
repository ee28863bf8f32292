#pragma once

#include <variant>

#include "workers/engine/weights.hpp"
#include "workers/tensor/ops.hpp"

/// The parts of a BigVGAN or a HiFi-GAN, on [batch, channels, samples]. They are always float32, since less is audible.
namespace backlot::tensor {

struct LeakyRelu {
  double slope = 0;
};
using SoundActivation = std::variant<Snake, LeakyRelu>;

Snake load_snake(const Weights& weights, std::int64_t channels, std::string_view down_filter);
Tensor activated(const Tensor& x, const SoundActivation& activation);

/// Multiplies the sample rate and halves the channels, then takes the mean of its branches.
struct VocoderStage {
  /// x + second(activation2(first(activation1(x))))
  struct Unit {
    SoundActivation activation1;
    Convolution first;
    SoundActivation activation2;
    Convolution second;
  };

  std::int64_t rate = 0;
  Tensor weight;  ///< Of a transposed convolution: [in, out, taps].
  Tensor bias;
  std::vector<std::vector<Unit>> branches;

  Tensor operator()(const Tensor& x) const;
};

}  // namespace backlot::tensor
