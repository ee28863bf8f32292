#include "workers/models/h3/video_decoder.hpp"

#include <numbers>
#include <utility>

#include <ATen/ops/arange.h>
#include <ATen/ops/cartesian_prod.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "workers/models/h3/layout.hpp"

namespace backlot::h3 {
namespace {

using tensor::Bias;
using tensor::Linear;

constexpr int patch_frames = 4;
constexpr int patch_pixels = 16;

// Chunks are seven latent frames, five apart. Of a chunk's 28 frames the body is shown. The tail fades into the next
// chunk's body, or ends the clip.
constexpr int chunk_latents = 7;
constexpr int chunk_stride = 5;
constexpr Range body{3, 17};
constexpr Range tail{23, 5};

// Tiles in one call. Fewer leave a GPU underused, and more gain nothing.
constexpr int min_gpu_batch = 4;
constexpr int max_batch = 14;

tensor::Tiling tiling(std::int64_t latents) {
  const int pixels = static_cast<int>(latents) * patch_pixels;
  return {tile_starts(pixels), std::min(pixels, tile_pixels)};
}

/// On an H200 a tile takes 17 ms. The sound takes 33 ms for 7 chunks, and 57 ms for 14.
int sound_in_tiles(int chunks) { return (chunks + 1) / 4; }

/// Each rank's tiles of a round, so that all end together though rank 0 is first busy for so many. It always gets one.
std::vector<Range> deal(Range round, int ranks, int busy_for) {
  const std::int64_t even = Range{0, round.count + busy_for}.share(0, ranks).count;
  std::vector<Range> hands{{round.first, std::max<std::int64_t>(1, even - busy_for)}};
  const Range rest{hands.front().end(), round.count - hands.front().count};
  for (int rank = 1; rank < ranks; ++rank) hands.push_back(rest.share(rank - 1, ranks - 1));
  return hands;
}

int batch_for(int tiles_per_chunk, int ranks, bool on_gpu) {
  return std::clamp((tiles_per_chunk + ranks - 1) / ranks, on_gpu ? min_gpu_batch : 1, max_batch);
}

}  // namespace

std::pair<std::int64_t, std::int64_t> usual_decoder_batch(const VideoConfig& config, Size canvas, int ranks) {
  constexpr std::int64_t side = tile_pixels / patch_pixels;
  const int tiles = tiling(canvas.height / patch_pixels).count() * tiling(canvas.width / patch_pixels).count();
  return {batch_for(tiles, ranks, /*on_gpu=*/true), chunk_latents * side * side + config.registers + 1};
}

VideoDecoder::VideoDecoder(const tensor::Weights& weights, const VideoConfig& config, tensor::Rounding rounding)
    : config_{config},
      type_{weights.type()},
      rounding_{rounding},
      mean_{at::tensor(config.latents.mean).to(weights.device())},
      deviation_{at::tensor(config.latents.deviation).to(weights.device())} {
  const std::int64_t channels = config.latents.channels();
  const std::int64_t width = config.width();
  const tensor::Weights wide = weights.as(at::kFloat);
  post_quant_ = {wide.load("post_quant_conv.weight", {channels, channels, 1, 1, 1}).flatten(1),
                 wide.load("post_quant_conv.bias", {channels})};
  in_ = Linear::load(wide / "decoder.proj_in", channels, width, Bias::yes);
  extra_tokens_ = at::constant_pad_nd(wide.load("decoder.register_tokens", {1, config.registers, width}), {0, 0, 0, 1});

  const BlockSizes sizes{.width = width,
                         .ffn_width = config.ffn_factor * width,
                         .heads = config.heads,
                         .head_size = config.head_size,
                         .epsilon = config.epsilon,
                         .qk_epsilon = config.epsilon,
                         .bias = Bias::yes,
                         .qk_weights = false,
                         .rounding = rounding};
  for (int index = 0; index < config.layers; ++index) {
    const tensor::Weights layer = weights / "decoder.transformer_blocks" / index;
    layers_.push_back({Block::load(layer, sizes, at::kFloat), layer.as(at::kFloat).load("scale1", {width}),
                       layer.as(at::kFloat).load("scale2", {width})});
  }
  norm_weight_ = wide.load("decoder.norm_out.weight", {width});
  norm_bias_ = wide.load("decoder.norm_out.bias", {width});
  out_ = Linear::load(weights / "decoder.proj_out", width, 3 * patch_frames * patch_pixels * patch_pixels, Bias::yes);
}

Tensor VideoDecoder::prepare(const Tensor& latents) const {
  return post_quant_(latents.permute({1, 2, 3, 0}).contiguous() * deviation_ + mean_);
}

// Coordinates run from −1 to 1 across the tile. The extra tokens lie at 0.
tensor::Rotation VideoDecoder::rotation_for(const Tensor& tiles) const {
  const auto along = [&](int axis) {
    return (2 * at::arange(tiles.size(axis), tiles.options()) + 1) / tiles.size(axis) - 1;
  };
  const Tensor grid = at::cartesian_prod({along(1), along(2), along(3)});
  const Tensor turns = at::constant_pad_nd(grid, {0, 0, 0, extra_tokens_.size(1)}) * (2 * std::numbers::pi);
  const auto frequencies = static_cast<std::int64_t>(config_.head_size * config_.rope_ratio) / 6;
  return tensor::Rotation::by(tensor::angles(turns, frequencies, config_.rope_theta));
}

Tensor VideoDecoder::operator()(const Tensor& tiles) const {
  const std::int64_t batch = tiles.size(0);
  const Tensor tokens = at::cat({in_(tiles.flatten(1, 3)), extra_tokens_.expand({batch, -1, -1})}, 1);
  const tensor::Rotation rotation = rotation_for(tiles);

  tensor::Residual x{tokens.flatten(0, 1), type_};
  for (const auto& [block, scale1, scale2] : layers_) {
    x.add(block.attention(x.operand(block.norm1, {}, rounding_), rotation, tokens.size(1)), scale1);
    x.add(block.feed_forward(x.operand(block.norm2, {}, rounding_)), scale2);
  }

  const Tensor y =
      at::layer_norm(x.value().view_as(tokens), {config_.width()}, norm_weight_, norm_bias_, config_.epsilon);
  return out_(y.slice(1, 0, -extra_tokens_.size(1)).to(type_).contiguous())
      .view({batch, tiles.size(1), tiles.size(2), tiles.size(3), 3, patch_frames, patch_pixels, patch_pixels});
}

// Each latent frame is shown by its last picture, since the first of every five has no other.
tensor::PreviewedDecoder VideoDecoder::for_previews() const {
  const auto decode = [this](const Tensor& latents) {
    const Tensor tile = (*this)(prepare(latents.movedim(3, 0)).unsqueeze(0));
    const tensor::TileFrames all{tile, {0, std::int64_t{chunk_latents} * patch_frames}};
    return tensor::plain::blend_to_rgb(
               {tiling(latents.size(1)), tiling(latents.size(2)), all, {}, pixel_mean, pixel_deviation})
        .slice(0, patch_frames - 1, std::nullopt, patch_frames);
  };
  const auto latent_near = [](int frame) {
    const auto chunk_frames = static_cast<int>(body.count);
    return frame / chunk_frames * chunk_stride + (frame % chunk_frames + 1) / patch_frames;
  };
  return {config_.latents.channels(), patch_pixels, patch_frames, chunk_latents, decode, latent_near};
}

ClipDecoder::ClipDecoder(const VideoDecoder& decoder, const tensor::Group& group, const Tensor& latents, Rank0 rank_0)
    : decoder_{&decoder},
      group_{&group},
      prepared_{decoder.prepare(latents)},
      rows_{tiling(latents.size(2))},
      columns_{tiling(latents.size(3))},
      chunks_{static_cast<int>(latents.size(1)) / chunk_stride},
      busy_for_{rank_0 == Rank0::begins_with_sound ? sound_in_tiles(chunks_) : 0} {}

Tensor ClipDecoder::cut(std::int64_t tile) const {
  const std::int64_t in_chunk = tile % tiles_per_chunk();
  return prepared_.narrow(0, tile / tiles_per_chunk() * chunk_stride, chunk_latents)
      .narrow(1, rows_.starts[in_chunk / columns_.count()] / patch_pixels, rows_.size / patch_pixels)
      .narrow(2, columns_.starts[in_chunk % columns_.count()] / patch_pixels, columns_.size / patch_pixels);
}

void ClipDecoder::decode_round() {
  const int ranks = group_->size();
  const int batch = batch_for(tiles_per_chunk(), ranks, prepared_.is_cuda());
  const Range round{tiles_dealt_, std::min<std::int64_t>(batch * ranks, chunks_ * tiles_per_chunk() - tiles_dealt_)};
  tiles_dealt_ = round.end();

  const std::vector<Range> hands = deal(round, ranks, std::exchange(busy_for_, 0));
  const Range mine = hands[group_->rank()];
  std::vector<Tensor> inputs;
  for (std::int64_t tile = mine.first; tile < mine.end(); ++tile) inputs.push_back(cut(tile));
  std::vector<Tensor> send(ranks);
  if (!inputs.empty()) send[0] = (*decoder_)(at::stack(inputs));
  tiles_decoded_ += mine.count;

  std::vector<Tensor> receive(ranks);
  if (group_->rank() == 0) {  // Its share is never empty.
    auto shape = send[0].sizes().vec();
    shape[0] = round.count;
    const Tensor all = send[0].new_empty(shape);
    for (int rank = 0; rank < ranks; ++rank)
      receive[rank] = all.narrow(0, hands[rank].first - round.first, hands[rank].count);
    std::ranges::copy(all.unbind(), std::back_inserter(collected_));
  }
  group_->exchange(send, receive).finish();
}

std::vector<tensor::Blend> ClipDecoder::next() {
  while (!has_next_tiles()) decode_round();
  ++next_chunk_;
  if (group_->rank() != 0) return {};

  const auto end = collected_.begin() + tiles_per_chunk();
  const Tensor tiles = at::stack(std::vector(collected_.begin(), end));
  collected_.erase(collected_.begin(), end);

  std::vector<tensor::Blend> blends{{rows_, columns_, {tiles, body}, {previous_, tail}, pixel_mean, pixel_deviation}};
  if (finished()) blends.push_back({rows_, columns_, {tiles, tail}, {}, pixel_mean, pixel_deviation});
  previous_ = tiles;
  return blends;
}

}  // namespace backlot::h3
