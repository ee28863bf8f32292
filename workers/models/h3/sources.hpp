#pragma once

#include <memory>

#include "workers/engine/weights.hpp"
#include "workers/models/h3/machine_info.hpp"

namespace backlot::h3 {

/// The weights of the model's four parts, always under their diffusers names and in that layout's order.
struct Sources {
  using Source = std::unique_ptr<tensor::WeightSource>;
  using Opener = std::function<Source(const std::filesystem::path& stem)>;

  Source text;
  Source dit;
  Source video;
  Source audio;
  /// The last two once more, for the encoders that only references need. A checkpoint for others has none.
  Source reference_video;
  Source reference_audio;

  /// `device` is where the INT8 weights of a transformer's file are widened. Without one they have only their shapes.
  static Sources stored(const Checkpoint& checkpoint, const ModelConfig& config,
                        const Opener& open = tensor::stored_weights, at::Device device = at::kMeta);

  /// Scaled so that values stay near unit variance, as a trained model's do: a GPU's speed depends on its data.
  static Sources random(at::Device device, bool gates = false);

  /// One of those two, with the plan's adapters.
  static Sources of(const Plan& plan, at::Device device);
};

}  // namespace backlot::h3
