#pragma once

#include <limits>

#include "workers/engine/group.hpp"
#include "workers/engine/layers.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/models/h3/prompt_tokens.hpp"
#include "workers/models/h3/vision_tower.hpp"

namespace backlot::h3 {

/// The layers of Qwen3-VL's language model that H3 reads. It is tensor parallel: a rank loads only its own heads and
/// its own slice of each feed-forward layer, and the ranks add up their results.
class TextEncoder {
public:
  static constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

  /// The layers that do not fit in `room` bytes stay on the host, and pass through the device for each prompt.
  TextEncoder(const tensor::Weights& weights, const TextConfig& config, const tensor::Group& group,
              std::int64_t room = no_limit);

  /// [tokens, width], the same on every rank. The `pictures` fill the blocks in turn, and may be on the host.
  Tensor operator()(const PromptTokens& tokenized, const std::vector<ImageFeatures>& pictures = {}) const;

  /// What this rank holds on its device.
  std::int64_t weight_bytes() const;

private:
  struct Layer {
    tensor::RmsNorm norm1;
    tensor::Linear qkv;
    tensor::QkNorm qk_norm;
    tensor::Linear out;
    tensor::RmsNorm norm2;
    tensor::FeedForward feed_forward;
  };

  /// This rank's part of a layer's weights, where their source has them.
  struct Shard {
    Tensor norm1, query, key, value, query_norm, key_norm, out, norm2, up, gate, down;
  };

  Shard read_shard(const tensor::Weights& weights, tensor::Home home) const;
  Layer place(const Shard& shard) const;
  std::int64_t layer_bytes() const;
  tensor::Rotation rotation_for(const PromptTokens& tokenized) const;

  TextConfig config_;
  const tensor::Group* group_;
  at::ScalarType type_;
  Tensor embeddings_;  ///< On the host: a prompt needs only a few of its rows.
  tensor::Range heads_;
  tensor::Range keys_;
  tensor::Range hidden_;
  std::vector<Layer> layers_;
  std::vector<Shard> on_host_;  ///< The layers after those.
};

}  // namespace backlot::h3
