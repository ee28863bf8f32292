#pragma once

#include "workers/engine/layer_store.hpp"
#include "workers/models/ltx2/config.hpp"

namespace backlot::ltx2 {

/// What a stream's blocks shift, scale and gate by at one noise level. Each vector has a row for the rows that move,
/// and another for those that are held, if there are any.
struct Vectors {
  struct Branch {
    tensor::Modulation modulation;
    Tensor gate;
  };

  Branch self;
  Branch text;                  ///< Undefined in LTX-2.0, like `context`.
  tensor::Modulation context;   ///< In the branches' type. Its scale has had 1 added.
  tensor::Modulation to_video;  ///< For the attention in which the video asks.
  tensor::Modulation to_audio;
  Tensor across_gate;
  Branch feed_forward;
};

/// A stream's time embedders, and the tables that its blocks add to them.
class Modulator {
public:
  /// Of all blocks, and of the last layer.
  struct Step {
    Tensor own;  ///< These are [block, vector, row, width].
    Tensor context;
    Tensor across;
    tensor::Modulation last;  ///< In float32.

    Vectors of_block(std::int64_t index) const;
  };

  /// `stream` is "video" or "audio".
  Modulator(const tensor::LayerStore& store, const std::string& stream, const DitConfig::Stream& sizes,
            const DitConfig& config);

  Step at(float sigma, bool holds_rows, at::ScalarType stream_type) const;

private:
  struct Embedder {
    tensor::Linear first;
    tensor::Linear second;
    tensor::Linear vectors;
  };

  /// The embedding, [timesteps, width], and its vectors, [vector, timesteps, width]. Both are in float32.
  std::pair<Tensor, Tensor> embed(const Embedder& embedder, const Tensor& timesteps) const;

  at::ScalarType type_;
  double gate_time_factor_;
  Embedder own_;
  Embedder context_;
  Embedder across_;
  Embedder across_gate_;
  Tensor own_tables_;  ///< These are [block, vector, 1, width].
  Tensor context_tables_;
  Tensor across_tables_;
  Tensor last_table_;
};

}  // namespace backlot::ltx2
