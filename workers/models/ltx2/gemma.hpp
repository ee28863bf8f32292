#pragma once

#include <limits>

#include "workers/engine/layers.hpp"
#include "workers/models/ltx2/config.hpp"

namespace backlot::ltx2 {

using Tokens = std::vector<std::int32_t>;

/// The text encoder. Each rank runs it whole, which takes less than a hundredth of a clip's time.
class Gemma {
public:
  static constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

  /// Layers beyond `room` bytes stay on the host, and pass through the device for each prompt.
  Gemma(const tensor::Weights& weights, const GemmaConfig& config, std::int64_t room = no_limit);

  /// [tokens, states, width] in float32: the embeddings, and what each layer leaves. The last is normalised.
  Tensor operator()(const Tokens& tokens) const;

  static std::int64_t layer_values(const GemmaConfig& config);

private:
  struct Layer {
    std::array<Tensor, 4> norms;  ///< Before and after the attention, and before and after the feed-forward layer.
    Tensor query_norm;
    Tensor key_norm;
    std::array<Tensor, 7> products;  ///< Query, key, value, out, gate, up and down.
  };

  GemmaConfig config_;
  at::Device device_;
  at::ScalarType type_;
  Tensor embeddings_;  ///< On the host.
  std::vector<Layer> layers_;
  Tensor last_norm_;
};

}  // namespace backlot::ltx2
