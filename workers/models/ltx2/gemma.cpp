#include "workers/models/ltx2/gemma.hpp"

#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "scheduler/models/ltx2.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::ltx2 {
namespace {

/// What all layers of one kind have in common for a prompt.
struct Reach {
  tensor::Rotation rotation;
  Tensor seen;  ///< [query, key], if a window hides any token.

  /// The reference pads on the left, so the last token always has the last position.
  Reach(const GemmaConfig& config, bool global, std::int64_t tokens, at::Device device) {
    const auto [theta, factor] = global ? config.global : config.local;
    const Tensor positions = at::arange(text_rows - tokens, text_rows, device).unsqueeze(1);
    rotation = tensor::Rotation::by(tensor::angles(positions, config.head_size / 2, theta) / factor);
    if (global || tokens <= config.window) return;
    seen = at::ones({tokens, tokens}, at::TensorOptions{at::kBool}.device(device)).tril().triu(1 - config.window);
  }
};

/// qkv: [tokens, channels]
Tensor attend_within(const Reach& reach, const Tensor& qkv, const tensor::QkNorm& norm, const GemmaConfig& config) {
  const at::ScalarType type = qkv.scalar_type();
  const Tensor heads =
      qk_norm_rotate(qkv.to(at::kFloat).view({qkv.size(0), 1, -1, config.head_size}), norm, reach.rotation);
  if (!reach.seen.defined()) return attention(heads.to(type), config.heads, tensor::Mask::causal);
  const auto parts = heads.transpose(1, 2).split_with_sizes({config.heads, config.key_heads, config.key_heads}, 1);
  const Tensor result = at::scaled_dot_product_attention(parts[0], parts[1], parts[2], reach.seen, 0,
                                                         /*is_causal=*/false, {}, /*enable_gqa=*/true);
  return result[0].transpose(0, 1).flatten(1);
}

}  // namespace

Gemma::Gemma(const tensor::Weights& weights, const GemmaConfig& config, std::int64_t room)
    : config_{config}, device_{weights.device()}, type_{weights.type()} {
  const tensor::Weights model = weights / "language_model.model";
  const auto norm = [](const tensor::Weights& of, std::int64_t width) {
    return of.as(at::kFloat).load("weight", {width}) + 1;
  };
  const std::int64_t width = config.width;
  const std::int64_t queries = config.heads * config.head_size;
  const std::int64_t keys = config.key_heads * config.head_size;
  const double query_gain =
      std::sqrt(static_cast<double>(config.head_size) / config.score_scalar);  // For its own scale of scores.
  const std::int64_t resident = room / layer_values(config) / static_cast<std::int64_t>(at::elementSize(type_));

  embeddings_ = model.read("embed_tokens.weight", {config.vocabulary, width}, tensor::Home::host);
  for (std::int64_t index = 0; index < config.layers(); ++index) {
    const tensor::Weights layer = model / "layers" / index;
    const auto product = [&](const char* name, std::int64_t in, std::int64_t out) {
      return index < resident ? (layer / name).load("weight", {out, in})
                              : (layer / name).read("weight", {out, in}, tensor::Home::host);
    };
    layers_.push_back(
        {{norm(layer / "input_layernorm", width), norm(layer / "post_attention_layernorm", width),
          norm(layer / "pre_feedforward_layernorm", width), norm(layer / "post_feedforward_layernorm", width)},
         norm(layer / "self_attn.q_norm", config.head_size) * query_gain,
         norm(layer / "self_attn.k_norm", config.head_size),
         {product("self_attn.q_proj", width, queries), product("self_attn.k_proj", width, keys),
          product("self_attn.v_proj", width, keys), product("self_attn.o_proj", queries, width),
          product("mlp.gate_proj", width, config.ffn_width), product("mlp.up_proj", width, config.ffn_width),
          product("mlp.down_proj", config.ffn_width, width)}});
  }
  last_norm_ = norm(model / "norm", width);
}

std::int64_t Gemma::layer_values(const GemmaConfig& config) {
  return config.width * (2 * (config.heads + config.key_heads) * config.head_size + 3 * config.ffn_width);
}

// Only the products are in the model's type.
Tensor Gemma::operator()(const Tokens& tokens) const {
  const auto count = std::ssize(tokens);
  const std::array reaches{Reach{config_, false, count, device_}, Reach{config_, true, count, device_}};
  const auto norm = [&](const Tensor& x, const Tensor& weight, at::ScalarType type) {
    return tensor::norm_modulate(x.to(at::kFloat), {}, {weight, config_.epsilon}, {}, {}, type);
  };
  const auto times = [&](const Tensor& x, const Tensor& weight) {
    const bool is_placed = weight.device() == device_ && weight.scalar_type() == type_;
    return tensor::Linear{is_placed ? weight : tensor::upload(weight, device_, type_)}(x.to(type_));
  };

  Tensor x = embeddings_.index_select(0, at::tensor(tokens)).to(device_, at::kFloat) * std::sqrt(config_.width);
  std::vector<Tensor> states;
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    const auto& [norms, query_norm, key_norm, products] = layers_[index];
    const auto& [query, key, value, out, gate, up, down] = products;
    states.push_back(x);
    Tensor u = norm(x, norms[0], type_);
    const Tensor qkv = at::cat({times(u, query), times(u, key), times(u, value)}, 1);
    const tensor::QkNorm qk_norm{config_.heads, config_.key_heads, query_norm, key_norm, config_.epsilon};
    x = x + norm(times(attend_within(reaches[config_.is_global[index] ? 1 : 0], qkv, qk_norm, config_), out), norms[1],
                 at::kFloat);
    u = norm(x, norms[2], type_);
    x = x + norm(times(tensor::plain::activated(times(u, gate), tensor::Activation::gelu) * times(u, up), down),
                 norms[3], at::kFloat);
  }
  states.push_back(norm(x, last_norm_, at::kFloat));
  return at::stack(states, 1);
}

}  // namespace backlot::ltx2
