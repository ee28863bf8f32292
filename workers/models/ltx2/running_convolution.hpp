#pragma once

#include "workers/engine/group.hpp"
#include "workers/engine/weights.hpp"
#include "workers/tensor/voxels.hpp"

namespace backlot::ltx2 {

/// One of the video VAE's convolutions, of 3x3x3.
struct VoxelLayer {
  tensor::VoxelKernel kernel;
  Tensor bias;                    ///< In float32.
  tensor::VoxelKernel for_bands;  ///< Of a layer that takes frames in bands where their height allows it.

  /// `outputs` may choose among the stored ones, or reorder them, along axis 0.
  static VoxelLayer load(const tensor::Weights& weights, std::int64_t in, std::int64_t out,
                         const std::function<Tensor(const Tensor&)>& outputs = std::identity{});
};

/// What lies beyond a video's edges.
struct Surroundings {
  bool causal = false;   ///< Its first frame twice before it. Otherwise its first and its last, once each.
  bool mirrors = false;  ///< A frame's mirror image. Otherwise zeros.
  /// If the ranks each have a run of its columns, in their order.
  const tensor::Group* group = nullptr;
};

/// Frames that wait for later ones.
class Backlog {
public:
  /// Makes room for so many more frames of that shape, and returns it.
  Tensor extend(at::IntArrayRef shape, const at::TensorOptions& options);
  const Tensor& all() const { return frames_; }
  /// Removes the first frames, and returns them.
  Tensor take(std::int64_t count);

private:
  Tensor frames_;
};

/// A convolution over a video that comes a few frames at a time. It gives what one over the whole would, but a frame
/// later unless it is causal, and its memory does not grow with the video.
class RunningConvolution {
public:
  enum class Input { as_it_is, activated };

  RunningConvolution(const VoxelLayer& layer, Input input, const Surroundings& surroundings)
      : layer_{&layer}, input_{input}, surroundings_{surroundings} {}

  /// The frames that these complete, which may be none. `total`, if it is given, gains the input before its activation.
  tensor::VoxelSum push(const tensor::VoxelSum& frames, bool last, Backlog* total = nullptr);

private:
  void fill_borders(const Tensor& frames, bool above_and_below) const;

  const VoxelLayer* layer_;
  Input input_;
  Surroundings surroundings_;
  Backlog window_;
};

/// x + second(first(x)), each with the norm and SiLU before it.
struct Resnet {
  VoxelLayer first;
  VoxelLayer second;

  static std::vector<Resnet> load(const tensor::Weights& block, int count, std::int64_t width);
};

/// Resnets, one after another.
class RunningResnets {
public:
  RunningResnets(const std::vector<Resnet>& resnets, const Surroundings& surroundings);

  tensor::VoxelSum push(tensor::VoxelSum frames, bool last);

private:
  struct Running {
    RunningConvolution first;
    RunningConvolution second;
    Backlog skipped;
  };

  std::vector<Running> resnets_;
};

}  // namespace backlot::ltx2
