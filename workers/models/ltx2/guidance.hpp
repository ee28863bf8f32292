#pragma once

#include "scheduler/job/parameters.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::ltx2 {

/// How one stream's step is steered away from three weaker runs. These values steer nothing.
struct Guidance {
  /// The velocities of a step's runs. One that nothing is steered away from may be undefined.
  struct Runs {
    Tensor plain;
    Tensor negative;  ///< With the negative prompt.
    Tensor blind;     ///< With one block's self-attention skipped, for stg_scale.
    Tensor apart;     ///< With the streams kept from each other, for modality_scale.
  };

  double negative = 0;  ///< These three weigh the plain run's lead over that one.
  double blind = 0;
  double apart = 0;
  double rescale = 0;  ///< The share by which the result is brought back to the plain run's deviation.

  /// `prefix` is "" for the video, and "audio_" for the sound.
  static Guidance of(const Parameters& parameters, const std::string& prefix);

  Tensor velocity(const Tensor& latents, float sigma, const Runs& runs) const;
};

}  // namespace backlot::ltx2
