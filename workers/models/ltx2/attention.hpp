#pragma once

#include "workers/engine/group.hpp"
#include "workers/engine/layer_store.hpp"
#include "workers/models/ltx2/config.hpp"

namespace backlot::ltx2 {

/// Of every norm but those of the transformer's blocks, which a config may change.
inline constexpr double fixed_epsilon = 1e-6;

/// One side of an attention: the rows that ask, or those that answer.
struct Side {
  std::int64_t width = 0;
  tensor::Rounding rounding = tensor::Rounding::none;
};

/// The gates of an attention's heads, and its last layer.
class HeadMixer {
public:
  HeadMixer(const tensor::LayerStore& store, const Heads& heads, const Side& queries);

  /// `u` is what the queries came from. It overwrites `heads`.
  Tensor operator()(const Tensor& heads, const tensor::Operand& u) const;

private:
  tensor::Linear gates_;
  tensor::Linear out_;
};

class SelfAttention {
public:
  struct Way {
    const tensor::Group* group = nullptr;  ///< If the rows are this rank's share of `length`.
    std::int64_t length = 0;
    const tensor::Tiles* int8_tiles = nullptr;  ///< For attention in 8 bits.
    bool blind = false;                         ///< Each row takes its own value, which guidance steers away from.
  };

  SelfAttention(const tensor::LayerStore& store, const Heads& heads, const Side& side);

  Tensor operator()(const tensor::Operand& u, const Tensor& angles, const Way& way) const;

private:
  Heads heads_;
  tensor::Linear qkv_;
  Tensor norms_;  ///< Of the queries, and of the keys.
  HeadMixer mixer_;
};

class CrossAttention {
public:
  struct Rows {
    tensor::Operand values;
    Tensor angles;
  };

  CrossAttention(const tensor::LayerStore& store, const Heads& heads, const Side& queries, const Side& keys);

  Tensor operator()(const Rows& queries, const Rows& keys) const;
  /// For few queries, which every rank has, and keys that are shared out over the group if there is one.
  Tensor of_shared_keys(const Rows& queries, const Rows& keys, const tensor::Group* group) const;

private:
  std::array<Tensor, 3> project(const Rows& queries, const Rows& keys) const;

  Heads heads_;
  tensor::Linear query_;
  tensor::Linear key_value_;
  Tensor norms_;
  HeadMixer mixer_;
};

tensor::GeluFeedForward feed_forward_in(const tensor::LayerStore& store, const Side& side);

}  // namespace backlot::ltx2
