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

Dit::Dit(const tensor::Weights& weights, const DitConfig& config, const tensor::Group& group,
         const Precisions& precisions)
    : config_{config},
      group_{&group},
      type_{weights.type()},
      stream_type_{precisions.stream_type()},
      sparse_{weights.has(gate_name(0))},
      rounding_{precisions.dit_rounding()},
      int8_attention_{precisions.int8_attention} {
  const std::int64_t width = config.width;
  BlockSizes sizes{width, config.ffn_width, config.heads, config.head_size, config.epsilon, config.qk_epsilon};
  sizes.length = tensor::Recurs::seldom;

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

  sizes.length = tensor::Recurs::often;
  sizes.gated = sparse_;
  sizes.rounding = rounding_;
  sizes.int8_attention = int8_attention_;
  for (int layer = 0; layer < config.layers; ++layer) {
    blocks_.push_back(Block::load(weights / "transformer_blocks" / layer, sizes, stream_type_, &group));
  }
  final_norm_ = {weights.as(stream_type_).load("norm_out.norm.weight", {width}), config.final_epsilon};
}

Dit Dit::plus(const tensor::Updates& updates) const {
  Dit sum = *this;
  for (const auto& [layer, name] : {std::pair{&Dit::text_in_, "context_embedder"},
                                    {&Dit::video_in_, "proj_in"},
                                    {&Dit::audio_in_, "audio_proj_in"},
                                    {&Dit::video_out_, "proj_out"},
                                    {&Dit::audio_out_, "audio_proj_out"}}) {
    sum.*layer = (this->*layer).plus(updates / name);
  }
  for (int layer = 0; Block & block : sum.refiner_)
    block = block.plus(updates / "token_refiner.refiner_blocks" / layer++);
  for (int layer = 0; Block & block : sum.blocks_) block = block.plus(updates / "transformer_blocks" / layer++);
  sum.refiner_norm_.weight = updates.added_to(refiner_norm_.weight, "token_refiner.final_norm.weight");
  sum.final_norm_.weight = updates.added_to(final_norm_.weight, "norm_out.norm.weight");
  return sum;
}

Tensor Dit::refine(const Tensor& text_embeddings) const {
  tensor::Residual x{text_in_(text_embeddings), type_};
  for (const Block& block : refiner_) {
    x.add(block.attention(x.operand(block.norm1), {}, text_embeddings.size(0)));
    x.add(block.feed_forward(x.operand(block.norm2)));
  }
  return x.norm(refiner_norm_);
}

Dit::Conditioning Dit::condition(const PackedSequence& sequence, const Tensor& refined_text,
                                 const std::vector<Tensor>& inputs, ModulationTable modulation,
                                 Attention attention) const {
  const at::Device device = group_->device();
  const Tensor all_positions = at::tensor(sequence.positions).view({-1, 3});
  std::optional<tensor::Tiles> tiles;
  std::optional<Reordering> reordering;
  if (sparse_ && attention == Attention::as_trained) {
    // Only the video's rows move, and they are all of one class.
    const TileOrder order = TileOrder::of(sequence);
    const Tensor to_tiles = at::tensor(order.video_rows);
    const Tensor of_video = rows_of(all_positions, sequence.video);
    of_video.copy_(of_video.index_select(0, to_tiles));
    tiles.emplace(order.sizes, order.prefix_tiles, config_.sparsity, device);
    reordering = {to_tiles.to(device), to_tiles.argsort().to(device)};
  } else if (int8_attention_) {
    tiles = tensor::Tiles::dense(sequence.rows(), device);
  }

  const Range mine = group_->share(sequence.rows());
  const Tensor positions = (int8_attention_ ? all_positions : rows_of(all_positions, mine)).to(device);
  std::vector given{rows_of(refined_text, mine.within(sequence.text))};
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const InputPart& part = sequence.input_parts.at(index);
    given.push_back((part.is_sound ? audio_in_ : video_in_)(rows_of(inputs[index], mine.within(part.rows))).to(type_));
  }
  return {.sequence = sequence,
          .given = at::cat(given),
          .classes = rows_of(at::tensor(sequence.classes), mine).to(device),
          .rotation = tensor::Rotation::by(tensor::angles(positions, config_.rope_frequencies, config_.rope_theta)),
          .modulation = std::move(modulation),
          .tiles = std::move(tiles),
          .reordering = std::move(reordering)};
}

Latents Dit::velocity(const Latents& latents, const Conditioning& conditioning, int step, Shortcut* shortcut) const {
  const PackedSequence& sequence = conditioning.sequence;
  const Range mine = group_->share(sequence.rows());
  const std::optional<Reordering>& reordering = conditioning.reordering;
  const tensor::Tiles* const tiles = conditioning.tiles ? &*conditioning.tiles : nullptr;
  const Tensor video = reordering ? latents.video.index_select(0, reordering->to_tiles) : latents.video;
  tensor::Residual x{at::cat({conditioning.given.to(stream_type_),
                              audio_in_(rows_of(latents.audio, mine.within(sequence.audio))).to(stream_type_),
                              video_in_(rows_of(video, mine.within(sequence.video))).to(stream_type_)}),
                     type_, conditioning.classes};

  const Tensor tables = conditioning.modulation.blocks.select(1, step).to(stream_type_);
  const auto run_block = [&](int layer) {
    const Block& block = blocks_[layer];
    const auto [a, f] = BlockModulation::of(tables[layer]);
    x.add(block.attention(x.operand(block.norm1, {.shift = a.shift, .scale = a.scale}, rounding_),
                          conditioning.rotation, sequence.rows(), tiles),
          a.gate);
    x.add(block.feed_forward(x.operand(block.norm2, {.shift = f.shift, .scale = f.scale}, rounding_)), f.gate);
  };
  run_block(0);
  if (shortcut && shortcut->use == Shortcut::Use::take) {
    x.value().add_(shortcut->added);
  } else {
    if (shortcut) shortcut->added = x.value().to(at::kFloat, /*non_blocking=*/false, /*copy=*/true).neg_();
    for (int layer = 1; layer < config_.layers; ++layer) run_block(layer);
    if (shortcut) shortcut->added.add_(x.value());
  }

  const Tensor output = conditioning.modulation.output[step].to(stream_type_);
  const Tensor y = x.norm(final_norm_, {.shift = output[0], .scale = output[1]});
  const auto head = [&](const Linear& out, Range segment) {
    return group_->all_gather(out(rows_of(y, segment.within(mine)).to(at::kFloat)),
                              [&](int rank) { return group_->share(sequence.rows(), rank).within(segment).count; });
  };
  const Tensor of_video = head(video_out_, sequence.video);
  return {reordering ? of_video.index_select(0, reordering->to_packed) : of_video, head(audio_out_, sequence.audio)};
}

}  // namespace backlot::h3
