#pragma once

#include "workers/engine/vocoder.hpp"
#include "workers/models/ltx2/config.hpp"

namespace backlot::ltx2 {

/// From a spectrogram to sound, in float32.
class Vocoder {
public:
  Vocoder(const tensor::Weights& weights, const VocoderConfig& config, std::int64_t mel_bins);

  /// [left and right, frames, mel bins] to [left and right, 480 · frames] at 48 kHz, not yet clamped.
  Tensor operator()(const Tensor& spectrogram) const;
  /// The first generator's part of that: 16 kHz, or LTX-2.0's 24.
  Tensor at_own_rate(const Tensor& spectrogram) const { return generator_(spectrogram); }

private:
  class Generator {
  public:
    /// With a `leak` it is LTX-2.0's.
    Generator(const tensor::Weights& weights, const VocoderConfig::Generator& config, std::int64_t mel_bins,
              std::optional<double> leak);

    Tensor operator()(const Tensor& spectrogram) const;

  private:
    std::optional<double> leak_;
    tensor::Convolution first_;
    std::vector<tensor::VocoderStage> stages_;
    tensor::SoundActivation last_activation_;
    tensor::Convolution last_;
  };
  /// It adds what lies above 8 kHz.
  struct Extension {
    Generator generator;
    Tensor fourier_basis;  ///< [real parts | imaginary parts, 1, taps]
    Tensor mel_basis;
    VocoderConfig::Extension sizes;
  };

  Generator generator_;
  std::optional<Extension> extension_;
};

}  // namespace backlot::ltx2
