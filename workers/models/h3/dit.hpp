#pragma once

#include <optional>

#include "workers/engine/precision.hpp"
#include "workers/models/h3/attention.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/models/h3/layout.hpp"
#include "workers/models/h3/modulation.hpp"

namespace backlot::h3 {

using tensor::Precisions;

/// Picture and sound as the DiT's rows, in float32: latents or their velocities. Every rank holds all of them.
struct Latents {
  Tensor video;  ///< [frame · row · column, channel · 2 · 2]
  Tensor audio;  ///< [left then right, channel]
};

/// The diffusion transformer. Every rank holds all of its weights, and computes its share of the sequence's rows.
///
/// Weights with gates were trained for sparse attention, and get it. The rows then pass through all blocks in tile
/// order, but latents and velocities are always in packed order.
class Dit {
public:
  /// Dense attention whatever the weights are is only for comparing speeds.
  enum class Attention { as_trained, dense };

  /// Indices that put the video's rows in tile order, and back.
  struct Reordering {
    Tensor to_tiles;
    Tensor to_packed;
  };

  /// What stays the same from step to step. The tensors are for this rank's rows.
  struct Conditioning {
    PackedSequence sequence;
    Tensor given;  ///< The input rows of the text, and of the keyframes or references.
    Tensor classes;
    tensor::Rotation rotation;  ///< As SelfAttention wants it.
    ModulationTable modulation;
    std::optional<tensor::Tiles> tiles;  ///< These two are for the whole sequence.
    std::optional<Reordering> reordering;
  };

  Dit(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group,
      const Precisions& precisions);

  /// Shares its weights, and runs the updates beside them.
  Dit plus(const tensor::Updates& updates) const;

  bool is_sparse() const { return sparse_; }

  /// The text encoder's output as rows of the sequence.
  Tensor refine(const Tensor& text_embeddings) const;

  /// `inputs` has rows like the video's or the sound's for each of the sequence's input parts.
  Conditioning condition(const PackedSequence& sequence, const Tensor& refined_text, const std::vector<Tensor>& inputs,
                         ModulationTable modulation, Attention attention = Attention::as_trained) const;

  /// For step skipping: what all blocks but the first added to this rank's rows, in float32.
  struct Shortcut {
    enum class Use { keep, take };
    Use use = Use::keep;
    Tensor added;
  };

  /// One transformer run. On a GPU it only queues work. To take a shortcut is to run the first block alone.
  Latents velocity(const Latents& latents, const Conditioning& conditioning, int step,
                   Shortcut* shortcut = nullptr) const;

private:
  DitConfig config_;
  const tensor::Group* group_;
  at::ScalarType type_;
  at::ScalarType stream_type_;
  bool sparse_;
  tensor::Rounding rounding_;
  bool int8_attention_;
  tensor::Linear text_in_;
  std::vector<Block> refiner_;
  tensor::RmsNorm refiner_norm_;
  tensor::Linear video_in_;  ///< These four are float32 in every precision.
  tensor::Linear audio_in_;
  tensor::Linear video_out_;
  tensor::Linear audio_out_;
  std::vector<Block> blocks_;
  tensor::RmsNorm final_norm_;
};

}  // namespace backlot::h3
