#include "workers/models/h3/served_shapes.hpp"

#include "workers/models/h3/layout.hpp"
#include "workers/models/h3/video_decoder.hpp"

namespace backlot::h3 {

tensor::ServedShapes served_shapes(const ModelConfig& config, bool sparse, int ranks) {
  using enum tensor::cuda::Activation;
  constexpr int prompt_tokens = 601;
  const ClipSpec usual{.size = {1344, 768}, .frames = 124};
  const PackedSequence sequence = PackedSequence::of(usual, {std::vector<std::int32_t>(prompt_tokens)});

  const DitConfig& dit = config.dit;
  const std::int64_t heads = tensor::ServedShapes::heads_at_once(dit.heads, ranks);
  const std::int64_t rows = Range{0, sequence.rows()}.share(0, ranks).count;
  const std::int64_t inner = ranks * heads * dit.head_size;
  tensor::ServedShapes shapes{{1, sequence.rows(), heads, dit.head_size},
                              {{rows, dit.width, 3 * inner},
                               {rows, inner, dit.width},
                               {rows, dit.width, 2 * dit.ffn_width, swiglu},
                               {rows, dit.ffn_width, dit.width}}};
  if (sparse) {
    TileOrder order = TileOrder::of(sequence);
    shapes.attention.tile_sizes = std::move(order.sizes);
    shapes.attention.prefix_tiles = order.prefix_tiles;
    shapes.attention.sparsity = dit.sparsity;
  }

  const VideoConfig& video = config.video;
  const auto [tiles, tokens] = usual_decoder_batch(video, usual.size, ranks);
  const auto product = [&, rows = tiles * tokens](std::int64_t in, std::int64_t out, tensor::cuda::Activation then) {
    return tensor::ProductShape{rows, in * video.width(), out * video.width(), then, /*biased=*/true, /*half=*/true};
  };
  shapes.decoder_attention = {tiles, tokens, video.heads, video.head_size};
  shapes.decoder_products = {product(1, 3, none), product(1, 1, none), product(1, 2 * video.ffn_factor, swiglu),
                             product(video.ffn_factor, 1, none)};
  return shapes;
}

}  // namespace backlot::h3
