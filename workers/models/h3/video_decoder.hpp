#pragma once

#include <deque>

#include "workers/engine/preview.hpp"
#include "workers/models/h3/attention.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// The video VAE's decoder: a transformer that turns one tile of seven latent frames into 28 frames.
/// Its attention is in the weights' type, and so are its products unless `rounding` is for those of its blocks. Its
/// residual stream and norms are in float32.
class VideoDecoder {
public:
  VideoDecoder(const tensor::Weights& weights, const VideoConfig& config, tensor::Rounding rounding);

  /// Normalised latents [channel, frame, y, x] as [frame, y, x, channel], ready to be cut into tiles.
  Tensor prepare(const Tensor& latents) const;

  /// Prepared [tile, frame, y, x, channel] to raw patches [tile, frame, y, x, RGB, 4, 16, 16].
  Tensor operator()(const Tensor& tiles) const;

  /// It refers to this decoder.
  tensor::PreviewedDecoder for_previews() const;

private:
  struct Layer {
    Block block;
    Tensor scale1;
    Tensor scale2;
  };

  tensor::Rotation rotation_for(const Tensor& tiles) const;

  VideoConfig config_;
  at::ScalarType type_;
  tensor::Rounding rounding_;
  Tensor mean_;
  Tensor deviation_;
  tensor::Linear post_quant_;
  tensor::Linear in_;
  Tensor extra_tokens_;  ///< The registers, and one of zeros.
  std::vector<Layer> layers_;
  Tensor norm_weight_;
  Tensor norm_bias_;
  tensor::Linear out_;
};

/// How many whole tiles a rank's GPU decodes in one call, and the tokens of each.
std::pair<std::int64_t, std::int64_t> usual_decoder_batch(const VideoConfig& config, Size canvas, int ranks);

/// A clip being decoded, chunk by chunk. The tiles of all its chunks form one list, which is dealt out to the ranks a
/// round at a time and collected on rank 0, so ranks have work even when a chunk has fewer tiles than there are ranks.
class ClipDecoder {
public:
  /// If it begins with the sound, it gets fewer tiles of the first round, so that the others need not wait for it.
  enum class Rank0 { is_free, begins_with_sound };

  /// `latents`: [channel, frame, y, x].
  ClipDecoder(const VideoDecoder& decoder, const tensor::Group& group, const Tensor& latents,
              Rank0 rank_0 = Rank0::is_free);

  int chunks() const { return chunks_; }
  bool finished() const { return next_chunk_ == chunks_; }
  /// Whether next() needs no new round.
  bool has_next_tiles() const { return tiles_dealt_ >= (next_chunk_ + 1) * tiles_per_chunk(); }

  /// On rank 0, the next chunk's frames in order; on the others, nothing. On a GPU it only queues work.
  std::vector<tensor::Blend> next();

  /// How many tiles this rank has decoded.
  std::int64_t tiles_decoded() const { return tiles_decoded_; }

private:
  int tiles_per_chunk() const { return rows_.count() * columns_.count(); }
  Tensor cut(std::int64_t tile) const;
  void decode_round();

  const VideoDecoder* decoder_;
  const tensor::Group* group_;
  Tensor prepared_;
  tensor::Tiling rows_;
  tensor::Tiling columns_;
  int chunks_;
  int busy_for_;  ///< How many tiles rank 0 could decode in the time that it spends before the next round.
  int next_chunk_ = 0;
  std::int64_t tiles_dealt_ = 0;
  std::int64_t tiles_decoded_ = 0;
  std::deque<Tensor> collected_;  ///< Raw tiles that no chunk has taken yet.
  Tensor previous_;               ///< The last chunk's tiles.
};

}  // namespace backlot::h3
