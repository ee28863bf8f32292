#include "workers/engine/vocoder.hpp"

#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/leaky_relu.h>

namespace backlot::tensor {

Snake load_snake(const Weights& weights, std::int64_t channels, std::string_view down_filter) {
  constexpr std::int64_t filter_taps = 12;
  return {.frequency = weights.load("act.alpha", {channels}).exp(),
          .amplitude = (weights.load("act.beta", {channels}).exp() + 1e-9).reciprocal(),
          .up_filter = weights.load("upsample.filter", {1, 1, filter_taps}).flatten(),
          .down_filter = weights.load(down_filter, {1, 1, filter_taps}).flatten()};
}

Tensor activated(const Tensor& x, const SoundActivation& activation) {
  const auto* const leaky = std::get_if<LeakyRelu>(&activation);
  return leaky ? at::leaky_relu(x, leaky->slope) : snake(x, std::get<Snake>(activation));
}

Tensor VocoderStage::operator()(const Tensor& x) const {
  const Tensor start = at::conv_transpose1d(x, weight, bias, rate, (weight.size(2) - rate) / 2).contiguous();
  Tensor mean = start.new_zeros(start.sizes());
  for (const std::vector<Unit>& branch : branches) {
    Tensor y = start;
    for (const auto& [activation1, first, activation2, second] : branch) {
      y = convolve(activated(convolve(activated(y, activation1), first), activation2), second).add_(y);
    }
    mean.add_(y, 1.0 / std::ssize(branches));
  }
  return mean;
}

}  // namespace backlot::tensor
