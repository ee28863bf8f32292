#pragma once

#include "workers/engine/group.hpp"
#include "workers/engine/layers.hpp"
#include "workers/tensor/sparse.hpp"

namespace backlot::h3 {

struct BlockSizes {
  std::int64_t width = 0;
  std::int64_t ffn_width = 0;
  std::int64_t heads = 0;
  std::int64_t head_size = 0;
  double epsilon = 0;
  double qk_epsilon = 0;
  tensor::Bias bias = tensor::Bias::no;
  bool qk_weights = true;
  bool gated = false;                                  ///< It has the gate of sparse attention.
  tensor::Rounding rounding = tensor::Rounding::none;  ///< Of its products.
  bool int8_attention = false;
  tensor::Recurs length = tensor::Recurs::often;
};

/// Self-attention with normalised, rotated queries and keys: unmasked, or sparse over tiles.
///
/// Given a group, each rank holds its share of one sequence's rows and trades them for all rows of its share of the
/// heads (Ulysses). The heads go in two waves, so that each exchange runs beside the other wave's arithmetic.
/// Sparse attention's gate stays with its rows, and the much smaller coarse term travels to it.
class SelfAttention {
public:
  SelfAttention(const tensor::Weights& weights, const BlockSizes& sizes, const tensor::Group* group);

  /// Shares its weights. It must have no biases.
  SelfAttention plus(const tensor::Updates& updates) const;

  /// u: [rows, width]. Without a group, it holds any number of whole sequences of `length` rows.
  /// With `tiles` there is one sequence, and it is in their order. For sparse ones it must be gated.
  /// `rotation` is for the rows of u. Attention in 8 bits rotates after the exchange, so it needs `tiles`, and the
  /// rotation of the whole sequence.
  Tensor operator()(const tensor::Operand& u, const tensor::Rotation& rotation, std::int64_t length,
                    const tensor::Tiles* tiles = nullptr) const;

private:
  /// Some heads of every rank.
  struct Wave {
    tensor::Linear qkv;   ///< Its outputs are [rank, query | key | value, head, channel].
    tensor::Linear out;   ///< Its inputs are [rank, head, channel].
    tensor::Linear gate;  ///< Its outputs are like those inputs.
    tensor::QkNorm norm;
  };

  /// Cuts whole layers, or their sides, into those of the waves.
  std::vector<Wave> waves_of(const Wave& all) const;

  /// [ranks, rows, query | key | value heads, head size]
  Tensor project(const Wave& wave, const tensor::Operand& u, const tensor::Rotation& rotation) const;
  tensor::SparseTerms attend(const Wave& wave, const Tensor& qkv, const tensor::Rotation& rotation, std::int64_t length,
                             const tensor::Tiles* tiles) const;
  Tensor across_ranks(const tensor::Operand& u, const tensor::Rotation& rotation, std::int64_t length,
                      const tensor::Tiles* tiles) const;

  const tensor::Group* group_;
  std::int64_t ranks_;
  BlockSizes sizes_;
  std::int64_t heads_together_ = 1;  ///< A wave has a multiple of this many of each rank's heads.
  std::vector<Wave> waves_;
};

/// The weights that the token refiner's, the DiT's and the video decoder's blocks have in common.
struct Block {
  tensor::RmsNorm norm1;
  SelfAttention attention;
  tensor::RmsNorm norm2;
  tensor::FeedForward feed_forward;

  /// The norms take `stream_type`, the type of the residual stream.
  static Block load(const tensor::Weights& weights, const BlockSizes& sizes, at::ScalarType stream_type,
                    const tensor::Group* group = nullptr);

  Block plus(const tensor::Updates& updates) const;
};

}  // namespace backlot::h3
