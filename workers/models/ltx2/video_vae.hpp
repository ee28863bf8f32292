#pragma once

#include <deque>

#include "workers/models/ltx2/config.hpp"
#include "workers/models/ltx2/running_convolution.hpp"
#include "workers/tensor/ops.hpp"

namespace backlot::ltx2 {

// Videos and their latents lie as [frame, y, x, channel]. No norm looks beyond one voxel, so the ranks each take some
// columns, and the result is that of one rank.

/// Between the latents that are sampled, and those that the VAE and the upsampler have.
struct LatentScale {
  Tensor mean;
  Tensor deviation;

  static LatentScale load(const tensor::Weights& weights, std::int64_t channels);

  Tensor normalised(const Tensor& raw) const { return (raw - mean) / deviation; }
  Tensor raw(const Tensor& normalised) const { return normalised * deviation + mean; }
};

/// Resnets at one size, and the convolution that leads on from them.
struct VaeLevel {
  std::vector<Resnet> resnets;
  VoxelLayer onward;
};

class VideoEncoder {
public:
  VideoEncoder(const tensor::Weights& weights, const VideoConfig& config);

  /// From 8n + 1 frames of RGB in [−1, 1] to raw latents, on every rank.
  Tensor operator()(const Tensor& frames, const tensor::Group& group) const;

private:
  VideoConfig config_;
  at::ScalarType type_;
  VoxelLayer first_;
  std::vector<VaeLevel> levels_;
};

struct VideoDecoder {
  VideoDecoder(const tensor::Weights& weights, const VideoConfig& sizes);

  VideoConfig config;
  at::ScalarType type;
  VoxelLayer first;
  std::vector<VaeLevel> levels;
};

/// A clip being decoded. Its first frames are out when about a third of the work is done.
class ClipDecoder {
public:
  ClipDecoder(const VideoDecoder& decoder, const tensor::Group& group, const Tensor& raw_latents);

  bool finished() const;
  /// On rank 0, the next few frames; on the others, nothing. On a GPU it only queues work.
  std::vector<tensor::Blend> next();

private:
  struct Level {
    std::deque<Tensor> waiting;  ///< Runs of frames.
    RunningResnets resnets;
    RunningConvolution onward;
    Backlog inputs;  ///< Of `onward`, where they are added to its results.
    bool started = false;
  };

  /// Takes a run of frames through the last level that has one. Returns what the very last gives, or nothing.
  Tensor advance();
  Tensor enlarge(std::size_t index, const tensor::VoxelSum& frames, bool last);

  const VideoDecoder* decoder_;
  const tensor::Group* group_;
  std::int64_t columns_;
  Surroundings surroundings_;
  std::vector<Level> levels_;
};

}  // namespace backlot::ltx2
