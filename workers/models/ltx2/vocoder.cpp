#include "workers/models/ltx2/vocoder.hpp"

#include <numbers>

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/hypot.h>
#include <ATen/ops/replication_pad1d.h>

namespace backlot::ltx2 {
namespace {

/// [channels, samples] at `ratio` times the rate, through a windowed sinc.
Tensor resampled(const Tensor& samples, std::int64_t ratio) {
  constexpr std::int64_t reach = 7;
  constexpr double crossings = 6;
  constexpr double rolloff = 0.99;
  const Tensor time = rolloff * (at::arange(2 * reach * ratio + 1, samples.options()) / ratio - reach);
  const Tensor taps =
      rolloff * time.sinc() * (time.clamp(-crossings, crossings) * (std::numbers::pi / (2 * crossings))).cos().square();
  const Tensor padded = at::replication_pad1d(samples.unsqueeze(1), {reach, reach});
  return at::conv_transpose1d(padded, taps.view({1, 1, -1}), {}, ratio)
      .squeeze(1)
      .narrow(1, 2 * reach * ratio, ratio * samples.size(1));
}

}  // namespace

Vocoder::Generator::Generator(const tensor::Weights& weights, const VocoderConfig::Generator& config,
                              std::int64_t mel_bins, std::optional<double> leak)
    : leak_{leak} {
  constexpr std::int64_t outer_taps = 7;
  constexpr double last_leak = 0.01;
  std::int64_t width = config.width;
  const auto activation = [&](const tensor::Weights& of) -> tensor::SoundActivation {
    if (leak) return tensor::LeakyRelu{*leak};
    return load_snake(of, width, "downsample.filter");
  };
  const auto convolution = [&](const tensor::Weights& of, std::int64_t in, std::int64_t taps, std::int64_t dilation) {
    return tensor::Convolution{of.load("weight", {width, in, taps}), of.load("bias", {width}), dilation};
  };

  first_ = convolution(weights / "conv_in", 2 * mel_bins, outer_taps, 1);
  std::int64_t branch_number = 0;
  for (std::int64_t index = 0; index < std::ssize(config.rates); ++index) {
    const tensor::Weights up = weights / "upsamplers" / index;
    tensor::VocoderStage stage{config.rates[index], up.load("weight", {width, width / 2, config.kernels[index]}),
                               up.load("bias", {width / 2})};
    width /= 2;
    for (std::size_t kind = 0; kind < config.branch_kernels.size(); ++kind) {
      const tensor::Weights branch = weights / "resnets" / branch_number++;
      const std::int64_t taps = config.branch_kernels[kind];
      auto& units = stage.branches.emplace_back();
      for (const std::int64_t dilation : config.branch_dilations[kind]) {
        const auto unit = std::ssize(units);
        units.push_back({activation(branch / "acts1" / unit),
                         convolution(branch / "convs1" / unit, width, taps, dilation),
                         activation(branch / "acts2" / unit), convolution(branch / "convs2" / unit, width, taps, 1)});
      }
    }
    stages_.push_back(std::move(stage));
  }
  last_activation_ = leak ? tensor::LeakyRelu{last_leak} : activation(weights / "act_out");
  last_ = {weights.load("conv_out.weight", {2, width, outer_taps}),
           leak ? weights.load("conv_out.bias", {2}) : Tensor{}};
}

Tensor Vocoder::Generator::operator()(const Tensor& spectrogram) const {
  Tensor x = convolve(spectrogram.mT().flatten(0, 1).unsqueeze(0).contiguous(), first_);
  for (const tensor::VocoderStage& stage : stages_) x = stage(leak_ ? activated(x, tensor::LeakyRelu{*leak_}) : x);
  x = convolve(activated(x, last_activation_), last_)[0];
  return leak_ ? x.tanh() : x;
}

Vocoder::Vocoder(const tensor::Weights& weights, const VocoderConfig& config, std::int64_t mel_bins)
    : generator_{config.extension ? weights / "vocoder" : weights, config.generator, mel_bins,
                 config.extension ? std::nullopt : std::optional{config.leak}} {
  if (!config.extension) return;
  const VocoderConfig::Extension& sizes = *config.extension;
  const std::int64_t frequencies = sizes.filter_length / 2 + 1;
  extension_ = {{weights / "bwe_generator", sizes.generator, sizes.mel_bins, std::nullopt},
                weights.load("mel_stft.stft_fn.forward_basis", {2 * frequencies, 1, sizes.filter_length}),
                weights.load("mel_stft.mel_basis", {sizes.mel_bins, frequencies}),
                sizes};
}

Tensor Vocoder::operator()(const Tensor& spectrogram) const {
  const Tensor low = generator_(spectrogram);
  if (!extension_) return resampled(low, 2);

  const auto& [generator, fourier_basis, mel_basis, sizes] = *extension_;
  if (sizes.clamps_input) low.clamp_(-1, 1);
  const auto parts =
      at::conv1d(at::constant_pad_nd(low, {sizes.window - sizes.hop, 0}).unsqueeze(1), fourier_basis, {}, sizes.hop)
          .chunk(2, 1);
  return generator(mel_basis.matmul(at::hypot(parts[0], parts[1])).clamp_min_(1e-5).log_().mT()) + resampled(low, 3);
}

}  // namespace backlot::ltx2
