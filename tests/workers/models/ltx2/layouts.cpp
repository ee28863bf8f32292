#include "tests/workers/models/ltx2/layouts.hpp"

#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/models/ltx2/tensor_files.hpp"

namespace backlot::test {
namespace conversion {
namespace {

namespace fs = std::filesystem;

void copy_folder(const fs::path& from, const fs::path& to) {
  fs::create_directories(to);
  if (fs::exists(from)) fs::copy(from, to, fs::copy_options::recursive);
}

Json config_in(const fs::path& folder) { return tensor::read_json(folder / "config.json"); }

/// Each weight is stored as the first period of its values.
void unfold_part(const fs::path& from, const fs::path& to) {
  const tensor::SafetensorsFile file{from / "periods.safetensors"};
  const Json shapes = Json::parse(file.metadata().at("shapes"));
  StoredTensors tensors = file.tensors();
  for (auto& [name, stored] : tensors) {
    shapes.at(name).get_to(stored.shape);
    std::size_t size = 2;  // bf16
    for (const std::int64_t length : stored.shape) size *= length;
    const auto bytes = std::make_shared<std::vector<std::byte>>(size);
    for (std::size_t i = 0; i < size; ++i) (*bytes)[i] = stored.bytes[i % stored.bytes.size()];
    stored.bytes = *bytes;
    stored.mapping = bytes;
  }
  write_stored_tensors(to / "diffusion_pytorch_model.safetensors", tensors);
  fs::copy(from / "config.json", to);
}

/// Patterns and their replacements, applied in order.
using Rules = std::vector<std::pair<std::string, std::string>>;

StoredTensors renamed(const StoredTensors& tensors, const Rules& rules) {
  std::vector<std::pair<std::string, tensor::StoredTensor>> all{tensors.begin(), tensors.end()};
  for (const auto& [pattern, replacement] : rules) {
    const std::regex expression{pattern};
    for (auto& [name, stored] : all) name = std::regex_replace(name, expression, replacement);
  }
  return {all.begin(), all.end()};
}

Rules video_rules(const Json& vae) {
  Rules rules{{"^latents_(mean|std)", "per_channel_statistics.$1-of-means"}};
  int place = 0;
  // The mark keeps one rule from matching what another has written.
  const auto next = [&](const char* list, const std::string& module) {
    rules.emplace_back("^" + module, fmt::format("!{}.{}", list, place++));
  };
  for (std::size_t i = 0; i < vae.at("block_out_channels").size(); ++i) {
    next("encoder.down_blocks", fmt::format("encoder.down_blocks.{}(?=.resnets)", i));
    next("encoder.down_blocks", fmt::format("encoder.down_blocks.{}.downsamplers.0", i));
  }
  next("encoder.down_blocks", "encoder.mid_block");
  place = 0;
  next("decoder.up_blocks", "decoder.mid_block");
  for (std::size_t i = 0; i < vae.at("decoder_block_out_channels").size(); ++i) {
    next("decoder.up_blocks", fmt::format("decoder.up_blocks.{}.upsamplers.0", i));
    next("decoder.up_blocks", fmt::format("decoder.up_blocks.{}", i));
  }
  rules.insert(rules.end(), {{"resnets", "res_blocks"}, {"^!?(.+)", "vae.$1"}});
  return rules;
}

/// All that Lightricks' file holds.
StoredTensors original_tensors(const fs::path& source) {
  const std::map<std::string, Rules> rules{
      {"transformer",
       {{"norm_([qk])", "$1_norm"},
        {"proj_in", "patchify_proj"},
        {"time_embed", "adaln_single"},
        {"prompt_adaln", "prompt_adaln_single"},
        {"av_cross_attn_(?:\\w+_(..._gate)|(\\w+_scale_shift))", "av_ca_$1$2_adaln_single"},
        {"(video|audio)_a2v_cross_attn_scale_shift_table", "scale_shift_table_a2v_ca_$1"},
        {".+", "model.diffusion_model.$&"}}},
      {"connectors",
       {{"norm_([qk])", "$1_norm"},
        {"^(\\w*)text_proj_in", "text_embedding_projection.$1aggregate_embed"},
        {"^(\\w+)_connector", "model.diffusion_model.$1_embeddings_connector"},
        {"_blocks", "_1d_blocks"}}},
      {"vae", video_rules(config_in(source / "vae"))},
      {"audio_vae", {{"^latents_(mean|std)", "per_channel_statistics.$1-of-means"}, {".+", "audio_vae.$&"}}},
      {"vocoder",
       {{"_in\\.", "_pre."},
        {"_out\\.", "_post."},
        {"upsamplers", "ups"},
        {"resnets", "resblocks"},
        {"downsample", "downsample.lowpass"},
        {".+", "vocoder.$&"}}}};
  StoredTensors all;
  for (const auto& [folder, own] : rules) all.merge(renamed(stored_tensors_in(source / folder), own));
  return all;
}

/// Adds the values of some keys, each under a new name if it has one.
Json with_keys(Json to, const Json& from, std::initializer_list<const char*> same, const Rules& others = {}) {
  for (const char* key : same) to[key] = from.at(key);
  for (const auto& [key, original] : others) to[original] = from.at(key);
  return to;
}

Json connectors_config(const Json& from) {
  return with_keys(
      {{"connector_positional_embedding_max_pos", {from.at("connector_rope_base_seq_len")}}}, from,
      {"audio_connector_num_attention_heads", "audio_connector_attention_head_dim", "audio_connector_num_layers"},
      {{"video_connector_num_attention_heads", "connector_num_attention_heads"},
       {"video_connector_attention_head_dim", "connector_attention_head_dim"},
       {"video_connector_num_layers", "connector_num_layers"},
       {"video_connector_num_learnable_registers", "connector_num_learnable_registers"},
       {"video_gated_attn", "connector_apply_gated_attention"},
       {"per_modality_projections", "caption_proj_before_connector"}});
}

Json transformer_config(const Json& from) {
  return with_keys(
      {{"positional_embedding_max_pos", {from.at("pos_embed_max_pos"), from.at("base_height"), from.at("base_width")}},
       {"audio_positional_embedding_max_pos", {from.at("audio_pos_embed_max_pos")}},
       {"caption_proj_before_connector", from.at("use_prompt_embeddings") == false}},
      from,
      {"num_layers", "num_attention_heads", "attention_head_dim", "cross_attention_dim", "in_channels", "out_channels",
       "audio_num_attention_heads", "audio_attention_head_dim", "audio_cross_attention_dim", "audio_in_channels",
       "audio_out_channels", "caption_channels", "norm_eps", "rope_type", "timestep_scale_multiplier"},
      {{"rope_theta", "positional_embedding_theta"},
       {"cross_attn_timestep_scale_multiplier", "av_ca_timestep_scale_multiplier"},
       {"gated_attn", "apply_gated_attention"},
       {"cross_attn_mod", "cross_attention_adaln"}});
}

Json vae_config(const Json& from) {
  const std::map<std::string, std::string> compressions{
      {"spatial", "compress_space"}, {"temporal", "compress_time"}, {"spatiotemporal", "compress_all"}};
  const auto resnets = [&](const char* key, std::size_t i) {
    return Json{"res_x", {{"num_layers", from.at(key).at(i)}}};
  };

  Json encoder = Json::array({resnets("layers_per_block", 0)});
  double width = from.at("latent_channels");
  for (std::size_t i = 0; i < from.at("block_out_channels").size(); ++i) {
    const double next = from.at("block_out_channels").at(i);
    encoder.push_back({compressions.at(from.at("downsample_type").at(i)) + "_res", {{"multiplier", next / width}}});
    encoder.push_back(resnets("layers_per_block", i + 1));
    width = next;
  }

  Json decoder = Json::array({resnets("decoder_layers_per_block", 0)});
  const Json& factors = from.at("upsample_factor");
  for (std::size_t i = 0; i < factors.size(); ++i) {
    decoder.push_back({compressions.at(from.at("upsample_type").at(factors.size() - 1 - i)),
                       {{"multiplier", factors.at(i)}, {"residual", from.at("upsample_residual").at(i)}}});
    decoder.push_back(resnets("decoder_layers_per_block", i + 1));
  }

  Json to{{"encoder_blocks", encoder},
          {"decoder_blocks", decoder},
          {"decoder_base_channels", from.at("decoder_block_out_channels").at(0).get<int>() / factors.at(0).get<int>()}};
  if (from.at("decoder_spatial_padding_mode") == "zeros") to["spatial_padding_mode"] = "zeros";
  return with_keys(to, from, {"latent_channels", "patch_size", "timestep_conditioning"},
                   {{"decoder_causal", "causal_decoder"}});
}

Json audio_config(const Json& from) {
  Json to;
  to["model"]["params"]["ddconfig"] = with_keys(
      {}, from, {"mel_bins", "ch_mult", "num_res_blocks", "mid_block_add_attention", "norm_type", "causality_axis"},
      {{"base_channels", "ch"}, {"latent_channels", "z_channels"}});
  return to;
}

Json vocoder_config(const Json& from) {
  const auto generator = [&](const Json& design, const std::string& prefix) {
    return with_keys(design, from, {},
                     {{prefix + "hidden_channels", "upsample_initial_channel"},
                      {prefix + "upsample_factors", "upsample_rates"},
                      {prefix + "upsample_kernel_sizes", "upsample_kernel_sizes"},
                      {prefix + "resnet_kernel_sizes", "resblock_kernel_sizes"},
                      {prefix + "resnet_dilations", "resblock_dilation_sizes"}});
  };
  if (from.at("_class_name") == "LTX2Vocoder") return generator({{"resblock", "1"}, {"stereo", true}}, "");
  const Json snakes{{"resblock", "AMP1"},
                    {"stereo", true},
                    {"activation", "snakebeta"},
                    {"use_tanh_at_final", false},
                    {"use_bias_at_final", false}};
  Json extension =
      with_keys(generator(snakes, "bwe_"), from, {"input_sampling_rate", "output_sampling_rate", "hop_length"},
                {{"filter_length", "n_fft"}, {"num_mel_channels", "num_mels"}});
  extension["apply_final_activation"] = false;
  return {{"vocoder", generator(snakes, "")}, {"bwe", extension}};
}

Json upsampler_config(const Json& from) {
  return with_keys({}, from, {"in_channels", "mid_channels", "num_blocks_per_stage", "dims"},
                   {{"use_rational_resampler", "rational_resampler"}, {"rational_spatial_scale", "spatial_scale"}});
}

}  // namespace
}  // namespace conversion

std::filesystem::path write_ltx_2_0(const std::filesystem::path& parent) {
  const std::filesystem::path root = parent / "tiny-ltx2.0";
  const std::filesystem::path tiny = source_path("ops/models/tiny-ltx2");
  for (const char* part : {"audio_vae", "scheduler", "text_encoder", "tokenizer"}) {
    conversion::copy_folder(tiny / part, root / part);
  }
  for (const char* part : {"connectors", "latent_upsampler", "transformer", "vae", "vocoder"}) {
    conversion::unfold_part(source_path("tests/fixtures/ltx2/v2.0") / part, root / part);
  }
  Json index = tensor::read_json(tiny / "model_index.json");
  index["vocoder"][1] = "LTX2Vocoder";
  write_file(root / "model_index.json", index.dump());
  return root;
}

std::filesystem::path write_lightricks_layout(const std::filesystem::path& source,
                                              const std::filesystem::path& parent) {
  using namespace conversion;
  Json transformer = transformer_config(config_in(source / "transformer"));
  transformer.update(connectors_config(config_in(source / "connectors")));
  transformer["frequencies_precision"] = "float64";
  const Json config{{"transformer", transformer},
                    {"vae", vae_config(config_in(source / "vae"))},
                    {"audio_vae", audio_config(config_in(source / "audio_vae"))},
                    {"vocoder", vocoder_config(config_in(source / "vocoder"))}};

  const std::string version = config.at("vocoder").contains("bwe") ? "ltx-2.3" : "ltx-2";
  const std::filesystem::path file = parent / (version + "-tiny-distilled.safetensors");
  write_stored_tensors(file, original_tensors(source), {{"config", config.dump()}});
  write_stored_tensors(parent / (version + "-spatial-upscaler-x2-1.0.safetensors"),
                       stored_tensors_in(source / "latent_upsampler"),
                       {{"config", upsampler_config(config_in(source / "latent_upsampler")).dump()}});
  for (const char* part : {"text_encoder", "tokenizer"}) copy_folder(source / part, parent / "gemma-3-tiny");
  return file;
}

std::filesystem::path write_fastvideo_layout(const std::filesystem::path& source, const std::filesystem::path& parent) {
  using namespace conversion;
  const std::filesystem::path root = parent / "LTX2-Tiny-Distilled-Diffusers";
  // Each name now starts with its folder.
  const StoredTensors all = renamed(original_tensors(source),
                                    {{"^model.diffusion_model.(?:video_|(audio_))(?=embeddings_)", "text_encoder.$1"},
                                     {"^text_embedding_projection", "text_encoder"},
                                     {"^model.diffusion_model", "transformer"}});
  const auto write_part = [&](const std::string& folder, const Json& config, StoredTensors tensors = {}) {
    for (const auto& [name, stored] : all) {
      if (name.starts_with(folder + ".")) tensors[name.substr(folder.size() + 1)] = stored;
    }
    write_stored_tensors(root / folder / "model.safetensors", tensors);
    write_file(root / folder / "config.json", config.dump());
  };

  Json transformer = transformer_config(config_in(source / "transformer"));
  transformer.update({{"_class_name", "LTX2Transformer3DModel"}, {"double_precision_rope", true}});
  const Json connectors = config_in(source / "connectors");
  Json text = connectors_config(connectors);
  text["feature_extractor_in_features"] =
      connectors.at("caption_channels").get<int>() * connectors.at("text_proj_in_factor").get<int>();
  write_part("transformer", transformer);
  write_part("text_encoder", text);
  write_part("vae", {{"vae", vae_config(config_in(source / "vae"))}});
  write_part("audio_vae", {{"audio_vae", audio_config(config_in(source / "audio_vae"))}});
  write_part("vocoder", {{"vocoder", vocoder_config(config_in(source / "vocoder"))}});
  write_part("spatial_upscaler", upsampler_config(config_in(source / "latent_upsampler")),
             stored_tensors_in(source / "latent_upsampler"));
  copy_folder(source / "text_encoder", root / "text_encoder/gemma");
  copy_folder(source / "tokenizer", root / "tokenizer");
  write_file(root / "model_index.json", R"({"_class_name": "LTX2Pipeline"})");
  return root;
}

}  // namespace backlot::test
