#pragma once

#include <functional>
#include <vector>

#include "scheduler/job/clip.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

/// What a step thinks the clean latents are. It holds the step's own tensors, so it costs nothing until it is read.
struct Estimate {
  Tensor latents;
  Tensor velocity;
  double reach = 0;

  Tensor clean() const { return latents.add(velocity, reach); }
};

/// A video decoder, as previews see it. Latents are normalised, and lie as [frame, y, x, channel].
struct PreviewedDecoder {
  std::int64_t channels = 0;
  int cell_pixels = 0;    ///< A latent's extent on each side: a multiple of 8.
  int cell_frames = 0;    ///< And in time, at most.
  int sample_frames = 0;  ///< How many latent frames `decode` is given.
  /// One picture for each of the last few latent frames, as [frame, RGB, y, x] in [0, 1].
  std::function<Tensor(const Tensor& latents)> decode;
  /// The latent frame whose picture is nearest to a frame of the clip.
  int (*latent_near)(int frame) = nullptr;
};

/// A small network that draws each latent alone, at an eighth of its size. It learns that from what the model's own
/// decoder makes of random latents, so it needs no weights of its own. Its random numbers are its own too.
class Previewer {
public:
  /// Random weights on a CPU are for tests, which load often and have nothing to show. They get a token fit.
  Previewer(const PreviewedDecoder& decoder, at::Device device, bool random_weights);

  /// Bytes as [frame, y, x, RGB], as RenderListener::preview wants them. The latents cover the clip's canvas, at any
  /// scale. What is not finite comes out black.
  Tensor operator()(const Tensor& latents, const ClipSpec& spec) const;

private:
  int side_;  ///< The pixels that a latent becomes, on each side.
  int cell_frames_;
  int (*latent_near_)(int frame);
  std::vector<Tensor> layers_;  ///< Each is [inputs + 1, outputs]: the weights, and then the bias.
};

}  // namespace backlot::tensor
