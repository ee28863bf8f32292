#pragma once

#include <optional>

#include "scheduler/models/ltx2.hpp"
#include "workers/engine/precision.hpp"
#include "workers/models/ltx2/connectors.hpp"
#include "workers/models/ltx2/modulation.hpp"

namespace backlot::ltx2 {

/// The transformer: a stream of video rows, which the ranks share out, beside a stream of audio rows, which each has
/// whole. Only the video's large products are ever in 8 bits.
class Dit {
public:
  /// What stays the same through a stage.
  struct Layout {
    struct Stream {
      tensor::Range rows;     ///< That this rank has.
      std::int64_t held = 0;  ///< The first so many of all rows are given, and do not move.
      Tensor is_held;         ///< For each of `rows`, in int32. Undefined if none is held on any rank.
      Tensor own_angles;
      Tensor across_angles;
    };

    Stream video;
    Stream audio;
    const tensor::Group* group = nullptr;  ///< Null if this rank has all rows.
    std::int64_t video_rows = 0;
    std::optional<tensor::Tiles> int8_tiles;
  };

  /// A run that guidance steers away from is weakened in one of these ways.
  struct Weakening {
    std::int64_t blind_block = -1;
    bool streams_apart = false;
  };

  Dit(const tensor::LayerStore& store, const DitConfig& config, const tensor::Precisions& precisions);

  Layout layout(const Tensor& video_positions, std::int64_t audio_rows, std::int64_t held_video,
                std::int64_t held_audio, const tensor::Group& group) const;

  /// What velocity() takes of the connectors' contexts.
  Streams prepare(const Streams& contexts) const;

  /// For all rows, in float32. It points towards the noise.
  Streams velocity(const Streams& latents, float sigma, const Streams& contexts, const Layout& layout,
                   const Weakening& weakening) const;

private:
  /// A stream's part of a block.
  struct Half {
    SelfAttention self;
    CrossAttention text;
    CrossAttention other_stream;
    tensor::GeluFeedForward feed_forward;
  };
  struct Stream {
    tensor::Rounding rounding;
    tensor::Linear in;
    Modulator modulator;
    std::optional<tensor::GeluFeedForward> caption;
    std::vector<Half> blocks;
    tensor::Linear out;
  };
  class Flow;

  Stream load_stream(const tensor::LayerStore& store, const std::string& name) const;

  DitConfig config_;
  tensor::Precisions precisions_;
  Stream video_;
  Stream audio_;
};

}  // namespace backlot::ltx2
