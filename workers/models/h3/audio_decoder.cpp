#include "workers/models/h3/audio_decoder.hpp"

#include <ATen/ops/tensor.h>

#include "workers/models/h3/weight_norm.hpp"

namespace backlot::h3 {
namespace {

constexpr std::int64_t outer_kernel = 7;

tensor::Snake load_snake(const tensor::Weights& weights, std::int64_t channels) {
  return tensor::load_snake(weights, channels, "downsample.lowpass.filter");
}

}  // namespace

AudioDecoder::AudioDecoder(const tensor::Weights& weights, const AudioConfig& config)
    : mean_{at::tensor(config.latents.mean).to(weights.device()).unsqueeze(1)},
      deviation_{at::tensor(config.latents.deviation).to(weights.device()).unsqueeze(1)} {
  const tensor::Weights decoder = weights / "decoder";
  in_ = {weights.load("dec_in_proj.weight", {config.input_width, config.latents.channels(), 1}),
         weights.load("dec_in_proj.bias", {config.input_width})};
  pre_ = load_convolution(decoder / "conv_pre", {config.width, config.input_width, outer_kernel});

  std::int64_t width = config.width;
  int branch_number = 0;
  for (int index = 0; index < std::ssize(config.rates); ++index) {
    const tensor::Weights up = decoder / "ups" / index / "0";
    tensor::VocoderStage& stage = stages_.emplace_back();
    stage.rate = config.rates[index];
    stage.weight = normalised_weight(up, {width, width / 2, config.kernels[index]});
    width /= 2;
    stage.bias = up.load("bias", {width});

    for (std::size_t kind = 0; kind < config.branch_kernels.size(); ++kind) {
      const tensor::Weights branch = decoder / "resblocks" / branch_number++;
      const std::array shape{width, width, config.branch_kernels[kind]};
      auto& units = stage.branches.emplace_back();
      for (const std::int64_t dilation : config.branch_dilations[kind]) {
        const auto unit = std::ssize(units);
        units.push_back({load_snake(branch / "activations" / (2 * unit), width),
                         load_convolution(branch / "convs1" / unit, shape, dilation),
                         load_snake(branch / "activations" / (2 * unit + 1), width),
                         load_convolution(branch / "convs2" / unit, shape)});
      }
    }
  }
  post_snake_ = load_snake(decoder / "activation_post", width);
  post_ = {normalised_weight(decoder / "conv_post", {1, width, outer_kernel})};
}

Tensor AudioDecoder::operator()(const Tensor& latents) const {
  Tensor x = convolve(convolve(latents.contiguous() * deviation_ + mean_, in_), pre_);
  for (const tensor::VocoderStage& stage : stages_) x = stage(x);
  return convolve(snake(x, post_snake_), post_).squeeze(1);
}

}  // namespace backlot::h3
