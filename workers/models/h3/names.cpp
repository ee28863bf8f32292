#include "workers/models/h3/names.hpp"

#include <optional>

#include <ATen/ops/cat.h>
#include <fmt/core.h>

#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {
namespace {

/// A piece of a diffusers name, and what the original layout has in its place.
using Renames = std::vector<std::pair<std::string, std::string>>;

const Renames dit_renames{{".proj_in.", ".video_patch_proj."},
                          {".audio_proj_in.", ".audio_patch_proj."},
                          {".proj_out.", ".final_layer.video_out."},
                          {".audio_proj_out.", ".final_layer.audio_out."},
                          {".context_embedder.", ".condition_proj."},
                          {".linear_1.", ".proj_in."},
                          {".linear_2.", ".proj_out."},
                          {".transformer_blocks.", ".blocks."},
                          {".refiner_blocks.", ".blocks."},
                          {".to_q.", ".qkv_proj."},
                          {".to_k.", ".qkv_proj."},
                          {".to_v.", ".qkv_proj."},
                          {".norm_q.", ".q_norm."},
                          {".norm_k.", ".k_norm."},
                          {".to_out.0.", ".out_proj."},
                          {".ff.net.0.proj.", ".mlp.fc1."},
                          {".ff.net.2.", ".mlp.fc2."},
                          {".norm_out.norm.", ".final_layer.norm."},
                          {".norm_out.linear.", ".final_layer.adaln_proj.linear."}};

const Renames video_renames{{".proj_in.", ".x_embedder."},
                            {".to_q.", ".to_qkv."},
                            {".to_k.", ".to_qkv."},
                            {".to_v.", ".to_qkv."},
                            {".to_out.0.", ".to_out."},
                            {".ff.net.0.proj.", ".ff.w1."},
                            {".ff.net.2.", ".ff.w2."},
                            {".down_blocks.", ".down."},
                            {".resnets.", ".block."},
                            {".conv_shortcut.", ".nin_shortcut."},
                            {".downsamplers.0.", ".downsample."}};

std::string renamed(const std::string& name, const Renames& renames) {
  std::string dotted = "." + name;
  for (const auto& [from, to] : renames) {
    if (const std::size_t at = dotted.find(from); at != std::string::npos) dotted.replace(at, from.size(), to);
  }
  return dotted.substr(1);
}

/// 0, 1 or 2 for a query's, a key's or a value's projection.
std::optional<int> fused_part(const std::string& name) {
  const std::array projections{".to_q.", ".to_k.", ".to_v."};
  for (int part = 0; part < 3; ++part) {
    if (name.find(projections[part]) != std::string::npos) return part;
  }
  return std::nullopt;
}

}  // namespace

std::map<std::string, Shape> dit_parameters(const DitConfig& config) {
  const std::int64_t width = config.width;
  const std::int64_t inner = config.heads * config.head_size;
  std::map<std::string, Shape> all{{"token_refiner.final_norm.weight", {width}}, {"norm_out.norm.weight", {width}}};
  const auto add_linear = [&](const std::string& module, std::int64_t in, std::int64_t out) {
    all[module + ".weight"] = {out, in};
    all[module + ".bias"] = {out};
  };
  const auto add_block = [&](const std::string& block) {
    for (const char* norm : {"norm1", "norm2"}) all[block + norm + ".weight"] = {width};
    for (const char* norm : {"attn.norm_q", "attn.norm_k"}) all[block + norm + ".weight"] = {config.head_size};
    for (const char* in : {"attn.to_q", "attn.to_k", "attn.to_v"}) all[block + in + ".weight"] = {inner, width};
    all[block + "attn.to_out.0.weight"] = {width, inner};
    all[block + "ff.net.0.proj.weight"] = {2 * config.ffn_width, width};
    all[block + "ff.net.2.weight"] = {width, config.ffn_width};
  };

  add_linear("context_embedder", config.text_width, width);
  add_linear("proj_in", config.video_row_width(), width);
  add_linear("audio_proj_in", config.audio_channels, width);
  if (config.curve_points == 0) {
    add_linear("time_embedder.linear_1", config.time_features, config.time_hidden_width);
    add_linear("time_embedder.linear_2", config.time_hidden_width, config.time_width);
  }
  add_linear("norm_out.linear", config.time_width, 2 * width);
  add_linear("proj_out", width, config.video_row_width());
  add_linear("audio_proj_out", width, config.audio_channels);
  for (int layer = 0; layer < config.refiner_layers; ++layer) {
    add_block(fmt::format("token_refiner.refiner_blocks.{}.", layer));
  }
  for (int layer = 0; layer < config.layers; ++layer) {
    const std::string block = fmt::format("transformer_blocks.{}.", layer);
    add_block(block);
    add_linear(block + "adaln_proj.linear", config.time_width, 18 * width);  // Six vectors for each of three tags.
    all[gate_name(layer)] = {inner, width};
  }
  return all;
}

std::string gate_name(std::int64_t layer) {
  return fmt::format("transformer_blocks.{}.attn.to_gate_compress.weight", layer);
}

bool has_all_gates(const std::filesystem::path& file, std::int64_t layers,
                   const std::function<bool(const std::string& name)>& holds) {
  const bool first = holds(gate_name(0));
  for (int layer = 1; layer < layers; ++layer) {
    if (holds(gate_name(layer)) == first) continue;
    tensor::throw_bad_file(file,
                           fmt::format("block {} has a gate (attn.to_gate_compress) and block {} has none; sparse "
                                       "attention needs one in every block",
                                       first ? 0 : layer, first ? layer : 0));
  }
  return first;
}

std::string original_dit_name(const std::string& name) { return renamed(name, dit_renames); }

std::string original_video_name(const std::string& name) { return renamed(name, video_renames); }

Shape original_shape(const std::string& name, Shape shape) {
  if (fused_part(name)) shape[0] *= 3;
  return shape;
}

at::Tensor diffusers_rows(const std::string& name, const at::Tensor& original, std::int64_t turns) {
  if (const auto part = fused_part(name)) return original.unflatten(0, {turns, 3, -1}).select(1, *part).flatten(0, 1);
  if (name.find(".ff.net.0.") == std::string::npos) return original;
  const auto gate_and_value = original.chunk(2);
  return at::cat({gate_and_value[1], gate_and_value[0]});
}

}  // namespace backlot::h3
