#include "workers/models/h3/audio_encoder.hpp"

#include <ATen/ops/adaptive_avg_pool1d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/weight_norm.hpp"

namespace backlot::h3 {

using tensor::Bias;
using tensor::Linear;

AudioProjection::AudioProjection(const tensor::Weights& weights, std::int64_t width, std::int64_t channels,
                                 std::int64_t heads)
    : heads_{heads},
      qkv_{Linear::load(weights / "attn.qkv", width, 3 * width, Bias::no)},
      attention_out_{Linear::load(weights / "attn.proj", channels, channels, Bias::yes)},
      shortcut_{Linear::load(weights / "proj", width, channels, Bias::yes)},
      gate_{Linear::load(weights / "mlp.w0", channels, 2 * channels, Bias::yes)},
      up_{Linear::load(weights / "mlp.w1", channels, 2 * channels, Bias::yes)},
      down_{Linear::load(weights / "mlp.w2", 2 * channels, channels, Bias::yes)} {
  const auto norm = [&](const char* name, std::int64_t size) {
    return LayerNorm{(weights / name).load("weight", {size}), (weights / name).load("bias", {size})};
  };
  norm1_ = norm("norm1", width);
  norm2_ = norm("norm2", channels);
  norm3_ = norm("norm3", width);
  mlp_norm_ = norm("mlp.norm", channels);
  const Tensor query_bias = weights.load("attn.q_bias", {width});
  qkv_.bias = at::cat({query_bias, query_bias.new_zeros({width}), weights.load("attn.v_bias", {width})});
}

Tensor AudioProjection::LayerNorm::operator()(const Tensor& x) const {
  return at::layer_norm(x, weight.sizes(), weight, bias);
}

Tensor AudioProjection::operator()(const Tensor& x) const {
  const Tensor heads = attention(qkv_(norm1_(x)).unflatten(2, {3 * heads_, -1}), heads_, tensor::Mask::causal);
  const Tensor pooled =
      at::adaptive_avg_pool1d(heads.view({x.size(0), x.size(1), heads_, -1}).mean(2), attention_out_.weight.size(1));
  const Tensor y = shortcut_(norm3_(x)) + attention_out_(pooled);
  const Tensor u = mlp_norm_(norm2_(y));
  return y + down_(at::gelu(gate_(u), "tanh") * up_(u));
}

AudioEncoder::AudioEncoder(const tensor::Weights& weights, const AudioConfig& config)
    : projection_{weights / "pre_block", config.input_width, config.latents.channels(), config.encoder_heads},
      centre_{at::tensor(config.latents.mean).to(weights.device())},
      deviation_{at::tensor(config.latents.deviation).to(weights.device())} {
  constexpr std::int64_t taps = 7;
  // The snake is module `index` of a list, and the convolution is the next.
  const auto step = [](const tensor::Weights& list, std::int64_t index, at::IntArrayRef shape,
                       std::int64_t dilation = 1) {
    return Step{(list / index).load("alpha", {1, shape[1], 1}), load_convolution(list / (index + 1), shape, dilation)};
  };
  const tensor::Weights encoder = weights / "encoder.block";
  std::int64_t width = config.encoder_width;
  in_ = load_convolution(encoder / "0", {width, 1, taps});
  for (const std::int64_t rate : config.encoder_rates) {
    Stage& stage = stages_.emplace_back();
    const tensor::Weights list = encoder / std::ssize(stages_) / "block";
    for (const std::int64_t dilation : {1, 3, 9}) {
      const tensor::Weights unit = list / std::ssize(stage.residuals) / "block";
      stage.residuals.emplace_back(step(unit, 0, {width, width, taps}, dilation), step(unit, 2, {width, width, 1}));
    }
    stage.down = step(list, std::ssize(stage.residuals), {2 * width, width, 2 * rate});
    stage.down.stride = rate;
    width *= 2;
  }
  out_ = step(encoder, std::ssize(stages_) + 1, {config.input_width, width, 3});
  const std::int64_t channels = config.latents.channels();
  mean_ = {weights.load("mean_proj.weight", {channels, channels, 1}).squeeze(2),
           weights.load("mean_proj.bias", {channels})};
}

Tensor AudioEncoder::Step::operator()(const Tensor& x) const {
  const Tensor snaked = x + (alpha * x).sin_().square_().div_(alpha + 1e-9);
  const std::int64_t padding = stride == 1 ? convolution.padding() : (stride + 1) / 2;
  return at::conv1d(snaked, convolution.weight, convolution.bias, stride, padding, convolution.dilation);
}

Tensor AudioEncoder::operator()(const Tensor& samples) const {
  const std::int64_t each = LatentShape{.audio = 1}.audio_samples();
  const Tensor filled = at::constant_pad_nd(samples.to(centre_.device()), {0, (each - samples.size(1) % each) % each});
  Tensor x = convolve(filled.unsqueeze(1), in_);
  for (const auto& [residuals, down] : stages_) {
    for (const auto& [first, second] : residuals) x.add_(second(first(x)));
    x = down(x);
  }
  return ((mean_(projection_(out_(x).transpose(1, 2).contiguous())) - centre_) / deviation_).flatten(0, 1);
}

}  // namespace backlot::h3
