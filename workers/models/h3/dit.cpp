#include "workers/models/h3/dit.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/names.hpp"

namespace backlot::h3 {
namespace {

/// A block's six rows of the AdaLN table.
struct BlockModulation {
  struct Terms {
    Tensor shift;
    Tensor scale;
    Tensor gate;
  };
  Terms attention;
  Terms feed_forward;

  static BlockModulation of(const Tensor& rows) { return {{rows[0], rows[1], rows[2]}, {rows[3], rows[4], rows[5]}}; }
};

using tensor::Bias;
using tensor::Linear;

Tensor rows_of(const Tensor& all, Range rows) { return all.narrow(0, rows.first, rows.count); }

}  // namespace

Dit::Dit(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group, bool float8)
    : config_{config}, group_{&group}, type_{weights.type()}, sparse_{weights.has(gate_name(0))}, float8_{float8} {
  const std::int64_t width = config.width;
  BlockSizes sizes{width, config.ffn_width, config.heads, config.head_size, config.epsilon, config.qk_epsilon};

  text_in_ = Linear::load(weights / "context_embedder", config.text_width, width, Bias::yes);
  for (int layer = 0; layer < config.refiner_layers; ++layer) {
    refiner_.push_back(Block::load(weights / "token_refiner.refiner_blocks" / layer, sizes, type_));
  }
  refiner_norm_ = {weights.load("token_refiner.final_norm.weight", {width}), config.final_epsilon};

  const tensor::Weights wide = weights.as(at::kFloat);
  video_in_ = Linear::load(wide / "proj_in", config.video_row_width(), width, Bias::yes);
  audio_in_ = Linear::load(wide / "audio_proj_in", config.audio_channels, width, Bias::yes);
  video_out_ = Linear::load(wide / "proj_out", width, config.video_row_width(), Bias::yes);
  audio_out_ = Linear::load(wide / "audio_proj_out", width, config.audio_channels, Bias::yes);

  sizes.gated = sparse_;
  for (int layer = 0; layer < config.layers; ++layer) {
    blocks_.push_back(Block::load(weights / "transformer_blocks" / layer, sizes, type_, &group));
    if (float8) blocks_.back().round_to_float8();
  }
  final_norm_ = {weights.load("norm_out.norm.weight", {width}), config.final_epsilon};
}

Tensor Dit::refine(const Tensor& text_embeddings) const {
  tensor::Residual x{text_in_(text_embeddings), type_};
  for (const Block& block : refiner_) {
    x.add(block.attention(x.operand(block.norm1), {}, text_embeddings.size(0)));
    x.add(block.feed_forward(x.operand(block.norm2)));
  }
  return x.norm(refiner_norm_);
}

Dit::Conditioning Dit::condition(const PackedSequence& sequence, const Tensor& refined_text, const Tensor& keyframes,
                                 ModulationTable modulation, Attention attention) const {
  const at::Device device = group_->device();
  const Tensor all_positions = at::tensor(sequence.positions).view({-1, 3});
  std::optional<Sparse> sparse;
  if (sparse_ && attention == Attention::as_trained) {
    // Only the video's rows move, and they are all of one class.
    const TileOrder order = TileOrder::of(sequence);
    const Tensor to_tiles = at::tensor(order.video_rows);
    const Tensor of_video = rows_of(all_positions, sequence.video);
    of_video.copy_(of_video.index_select(0, to_tiles));
    sparse = {{order.sizes, order.prefix_tiles, config_.sparsity, device, sparse_kernel()},
              to_tiles.to(device),
              to_tiles.argsort().to(device)};
  }

  const Range mine = group_->share(sequence.rows());
  const Tensor positions = rows_of(all_positions, mine).to(device);
  const Tensor given = keyframes.defined() ? at::cat({refined_text, video_in_(keyframes).to(type_)}) : refined_text;
  return {.sequence = sequence,
          .given = rows_of(given, mine.within({0, sequence.keyframes.end()})),
          .classes = rows_of(at::tensor(sequence.classes), mine).to(device),
          .rotation = tensor::Rotation::by(tensor::angles(positions, config_.rope_frequencies, config_.rope_theta)),
          .modulation = std::move(modulation),
          .sparse = std::move(sparse)};
}

Latents Dit::velocity(const Latents& latents, const Conditioning& conditioning, int step) const {
  const PackedSequence& sequence = conditioning.sequence;
  const Range mine = group_->share(sequence.rows());
  const std::optional<Sparse>& sparse = conditioning.sparse;
  const tensor::Tiles* const tiles = sparse ? &sparse->tiles : nullptr;
  const Tensor video = sparse ? latents.video.index_select(0, sparse->to_tiles) : latents.video;
  tensor::Residual x{
      at::cat({conditioning.given, audio_in_(rows_of(latents.audio, mine.within(sequence.audio))).to(type_),
               video_in_(rows_of(video, mine.within(sequence.video))).to(type_)}),
      type_, conditioning.classes};

  const Tensor tables = conditioning.modulation.blocks.select(1, step);
  for (int layer = 0; layer < config_.layers; ++layer) {
    const Block& block = blocks_[layer];
    const auto [a, f] = BlockModulation::of(tables[layer]);
    x.add(block.attention(x.operand(block.norm1, {.shift = a.shift, .scale = a.scale}, float8_), conditioning.rotation,
                          sequence.rows(), tiles),
          a.gate);
    x.add(block.feed_forward(x.operand(block.norm2, {.shift = f.shift, .scale = f.scale}, float8_)), f.gate);
  }

  const Tensor output = conditioning.modulation.output[step];
  const Tensor y = x.norm(final_norm_, {.shift = output[0], .scale = output[1]});
  const auto head = [&](const Linear& out, Range segment) {
    return group_->all_gather(out(rows_of(y, segment.within(mine)).to(at::kFloat)),
                              [&](int rank) { return group_->share(sequence.rows(), rank).within(segment).count; });
  };
  const Tensor of_video = head(video_out_, sequence.video);
  return {sparse ? of_video.index_select(0, sparse->to_packed) : of_video, head(audio_out_, sequence.audio)};
}

}  // namespace backlot::h3
