#pragma once

#include "workers/models/ltx2/video_vae.hpp"

namespace backlot::ltx2 {

/// From the sound's rows to a spectrogram, in float32.
class AudioDecoder {
public:
  AudioDecoder(const tensor::Weights& weights, const AudioConfig& config);

  /// Normalised rows to [left and right, 4 · rows − 3, mel bins].
  Tensor operator()(const Tensor& rows) const;

private:
  /// Over [channel, time, frequency]. It looks only back in time.
  struct Convolution {
    Tensor weight;
    Tensor bias;

    Tensor operator()(const Tensor& x) const;
  };
  struct Block {
    Convolution first;
    Convolution second;
    Convolution bypass;  ///< Where the width changes.
  };
  struct Level {
    std::vector<Block> blocks;
    Convolution enlarging;  ///< Of the up levels but the last.
  };

  std::int64_t channels_;
  LatentScale scale_;
  Convolution first_;
  std::vector<Level> levels_;
  Convolution last_;
};

}  // namespace backlot::ltx2
