#include "workers/models/h3/text_encoder.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "workers/tensor/device.hpp"

namespace backlot::h3 {

using tensor::Range;

TextEncoder::TextEncoder(const tensor::Weights& weights, const TextConfig& config, const tensor::Group& group,
                         std::int64_t room)
    : config_{config},
      group_{&group},
      type_{weights.type()},
      heads_{group.share(config.heads)},
      hidden_{group.share(config.ffn_width)} {
  const std::int64_t per_key = config.heads / config.key_heads;
  keys_ = {heads_.first / per_key, std::max<std::int64_t>(1, heads_.count / per_key)};

  const tensor::Weights model = weights / "model.language_model";
  embeddings_ = model.read("embed_tokens.weight", {config.vocabulary, config.width}, tensor::Home::host);
  for (int index = 0; index < TextConfig::layers; ++index) {
    if (index < room / layer_bytes()) {
      layers_.push_back(place(read_shard(model / "layers" / index, tensor::Home::device)));
    } else {
      on_host_.push_back(read_shard(model / "layers" / index, tensor::Home::host));
    }
  }
}

TextEncoder::Shard TextEncoder::read_shard(const tensor::Weights& weights, tensor::Home home) const {
  const std::int64_t width = config_.width;
  const std::int64_t size = config_.head_size;

  // This rank's `mine` of `all` units, each of `unit` outputs (rows) or inputs (columns).
  const auto rows = [&](std::string_view name, std::int64_t all, Range mine, std::int64_t unit) {
    return weights.read(name, {all * unit, width}, home).narrow(0, mine.first * unit, mine.count * unit);
  };
  const auto columns = [&](std::string_view name, std::int64_t all, Range mine, std::int64_t unit) {
    return weights.read(name, {width, all * unit}, home).narrow(1, mine.first * unit, mine.count * unit);
  };
  return {.norm1 = weights.read("input_layernorm.weight", {width}, home),
          .query = rows("self_attn.q_proj.weight", config_.heads, heads_, size),
          .key = rows("self_attn.k_proj.weight", config_.key_heads, keys_, size),
          .value = rows("self_attn.v_proj.weight", config_.key_heads, keys_, size),
          .query_norm = weights.read("self_attn.q_norm.weight", {size}, home),
          .key_norm = weights.read("self_attn.k_norm.weight", {size}, home),
          .out = columns("self_attn.o_proj.weight", config_.heads, heads_, size),
          .norm2 = weights.read("post_attention_layernorm.weight", {width}, home),
          .up = rows("mlp.up_proj.weight", config_.ffn_width, hidden_, 1),
          .gate = rows("mlp.gate_proj.weight", config_.ffn_width, hidden_, 1),
          .down = columns("mlp.down_proj.weight", config_.ffn_width, hidden_, 1)};
}

TextEncoder::Layer TextEncoder::place(const Shard& shard) const {
  const auto here = [&](const Tensor& weight) { return tensor::upload(weight, group_->device(), type_); };
  return {.norm1 = {here(shard.norm1), config_.epsilon},
          .qkv = {at::cat({here(shard.query), here(shard.key), here(shard.value)})},
          .qk_norm = {heads_.count, keys_.count, here(shard.query_norm), here(shard.key_norm), config_.epsilon},
          .out = {here(shard.out)},
          .norm2 = {here(shard.norm2), config_.epsilon},
          .feed_forward = {{at::cat({here(shard.up), here(shard.gate)})}, {here(shard.down)}}};
}

std::int64_t TextEncoder::layer_bytes() const {
  const std::int64_t units = 2 * (heads_.count + keys_.count) * config_.head_size + 3 * hidden_.count;
  return units * config_.width * static_cast<std::int64_t>(at::elementSize(type_));
}

// The angles follow time, y and x in turn. Once y and x have had their sections, the rest follow time.
tensor::Rotation TextEncoder::rotation_for(const PromptTokens& tokenized) const {
  const std::int64_t count = config_.head_size / 2;
  std::vector<std::int64_t> chosen(count);
  for (std::int64_t angle = 0; angle < count; ++angle) {
    const std::int64_t part = angle < 3 * config_.rope_sections[angle % 3] ? angle % 3 : 0;
    chosen[angle] = part * count + angle;
  }
  const Tensor positions = at::tensor(tokenized.positions()).view({-1, 3}).to(group_->device());
  const Tensor of_each_part = tensor::angles(positions, count, config_.rope_theta);
  return tensor::Rotation::by(of_each_part.index_select(1, at::tensor(chosen).to(group_->device())));
}

Tensor TextEncoder::operator()(const PromptTokens& tokenized, const std::vector<ImageFeatures>& pictures) const {
  const auto rows = std::ssize(tokenized.tokens);
  tensor::Residual x{embeddings_.index_select(0, at::tensor(tokenized.tokens)).to(group_->device(), type_), type_};
  const auto for_each_block = [&](const auto& features_of, const auto& use) {
    auto block = tokenized.blocks.begin();
    for (const ImageFeatures& picture : pictures) {
      for (const Tensor& features : features_of(picture).split(block->tokens.count)) {
        use(x.value().narrow(0, (block++)->tokens.first, features.size(0)), features.to(group_->device()));
      }
    }
  };
  for_each_block(std::mem_fn(&ImageFeatures::embeddings),
                 [](const Tensor& into, const Tensor& own) { into.copy_(own); });
  const tensor::Rotation rotation = rotation_for(tokenized);

  for (std::size_t index = 0; index < TextConfig::layers; ++index) {
    const Layer layer = index < layers_.size() ? layers_[index] : place(on_host_[index - layers_.size()]);
    const Tensor projected = layer.qkv(x.norm(layer.norm1)).view({rows, 1, -1, config_.head_size});
    const Tensor qkv = qk_norm_rotate(projected, layer.qk_norm, rotation);
    x.add(group_->sum(layer.out(attention(qkv, layer.qk_norm.query_heads, tensor::Mask::causal))));
    x.add(group_->sum(layer.feed_forward(x.operand(layer.norm2))));
    if (pictures.empty() || index >= pictures.front().deepstack.size()) continue;
    for_each_block([&](const ImageFeatures& picture) { return picture.deepstack[index]; },
                   [](const Tensor& into, const Tensor& more) { into.add_(more); });
  }
  return x.value();
}

std::int64_t TextEncoder::weight_bytes() const {
  std::size_t bytes = 0;
  for (const Layer& layer : layers_) {
    for (const auto* linear : {&layer.qkv, &layer.out, &layer.feed_forward.up, &layer.feed_forward.down}) {
      bytes += linear->weight.storage().nbytes();
    }
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace backlot::h3
