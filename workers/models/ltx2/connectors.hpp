#pragma once

#include "workers/models/ltx2/attention.hpp"

namespace backlot::ltx2 {

/// A tensor for each of the transformer's streams.
struct Streams {
  Tensor video;
  Tensor audio;
};

/// From the text encoder's states to what each stream attends to.
class Connectors {
public:
  Connectors(const tensor::Weights& weights, const ConnectorsConfig& config, const GemmaConfig& text);

  /// Each context has `text_rows` rows: the prompt's, and then learnt registers.
  Streams operator()(const Tensor& states) const;

private:
  struct Block {
    SelfAttention attention;
    tensor::GeluFeedForward feed_forward;
  };
  struct Connector {
    tensor::Linear projection;
    double gain = 1;  ///< Of the features.
    Tensor registers;
    std::vector<Block> blocks;
  };

  Tensor features_of(const Tensor& states) const;
  Tensor connect(const Connector& connector, const Tensor& features) const;

  ConnectorsConfig config_;
  at::ScalarType type_;
  Connector video_;
  Connector audio_;
};

}  // namespace backlot::ltx2
