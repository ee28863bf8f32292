#pragma once

#include "workers/engine/preview.hpp"
#include "workers/models/ltx2/audio_decoder.hpp"
#include "workers/models/ltx2/dit.hpp"
#include "workers/models/ltx2/gemma.hpp"
#include "workers/models/ltx2/plan.hpp"
#include "workers/models/ltx2/upsampler.hpp"
#include "workers/models/ltx2/video_vae.hpp"
#include "workers/models/ltx2/vocoder.hpp"

namespace backlot::ltx2 {

/// What a rank needs on its GPU beside the weights.
struct WorkingMemory {
  /// More than the longest clip on the largest canvas has, with both sides rounded up.
  static constexpr std::int64_t row_ceiling = 140'000;

  std::int64_t decoding = 0;  ///< On the largest canvas, however long the clip is.
  std::int64_t per_row = 0;   ///< While it is denoised.

  static WorkingMemory of(const ModelConfig& config, const tensor::Precisions& precisions, int ranks);

  std::int64_t for_rows(std::int64_t rows) const { return std::max(decoding, per_row * rows); }
  std::int64_t rows_that_fit(std::int64_t available) const {
    return available < decoding ? 0 : std::min(available / per_row, row_ceiling);
  }
};

/// The whole model on one rank. Its parts refer to its group, so it stays where it was made.
struct Model {
  Model(const ModelConfig& sizes, const Sources& sources, tensor::Group ranks, const tensor::Precisions& chosen);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  static std::unique_ptr<Model> load(const Plan& plan, tensor::Group group);

  /// Throws unless the kernels that this model uses agree with their plain forms on this rank's device.
  void check_kernels() const;

  /// On rank 0.
  void fit_previewer(const Plan& plan);

  WorkingMemory working_memory() const { return WorkingMemory::of(config, precisions, group.size()); }

  ModelConfig config;
  tensor::Group group;
  tensor::Precisions precisions;
  Connectors connectors;
  tensor::LayerStore dit_layers;
  Dit dit;
  LatentScale video_scale;
  VideoEncoder encoder;
  VideoDecoder decoder;
  std::optional<Upsampler> upsampler;
  AudioDecoder audio;
  Vocoder vocoder;
  Gemma text;  ///< Last, since it gets what memory the others leave.
  std::string fingerprint;
  std::optional<tensor::Previewer> previewer;
};

}  // namespace backlot::ltx2
