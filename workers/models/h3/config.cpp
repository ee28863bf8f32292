#include "workers/models/h3/config.hpp"

#include <climits>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "scheduler/job/format.hpp"
#include "workers/contract/inputs.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/checkpoint.hpp"
#include "workers/models/h3/sampling.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {
namespace {

bool all_positive(const Json& value) {
  if (value.is_array()) return !value.empty() && std::all_of(value.begin(), value.end(), all_positive);
  return value.is_number() && value > 0;
}

/// Keys are paths such as "text_config/head_dim".
class ConfigFile {
public:
  explicit ConfigFile(std::filesystem::path path) : path_{std::move(path)}, json_(tensor::read_json(path_)) {}

  bool has(const std::string& key) const {
    const Json::json_pointer pointer{"/" + key};
    return json_.contains(pointer) && !json_.at(pointer).is_null();
  }

  template <class T>
  T get(const std::string& key) const {
    require(has(key), key, "is missing");
    try {
      return json_.at(Json::json_pointer{"/" + key}).get<T>();
    } catch (const Json::exception&) {
      tensor::throw_bad_file(path_, fmt::format("'{}' has the wrong type", key));
    }
  }

  /// A size, or a list of sizes.
  template <class T>
  void read(const std::string& key, T& value) const {
    require(all_positive(get<Json>(key)), key, "must be positive");
    value = get<T>(key);
  }

  template <class T>
  void read_if_present(const std::string& key, T& value) const {
    if (has(key)) read(key, value);
  }

  /// For what the engine has built in.
  void expect(const std::string& key, const Json& value) const {
    require(!has(key) || get<Json>(key) == value, key, "must be " + to_text(value));
  }

  void expect_product(const std::string& key, std::int64_t product) const {
    const auto factors = get<std::vector<std::int64_t>>(key);
    require(std::reduce(factors.begin(), factors.end(), std::int64_t{1}, std::multiplies{}) == product, key,
            fmt::format("must multiply to {}", product));
  }

  void require(bool holds, const std::string& key, const std::string& otherwise) const {
    if (!holds) tensor::throw_bad_file(path_, fmt::format("'{}' {}", key, otherwise));
  }

private:
  std::filesystem::path path_;
  Json json_;
};

TextConfig read_text(const Checkpoint& checkpoint) {
  const ConfigFile file{checkpoint.root / "text_encoder/config.json"};
  TextConfig text;
  file.read("text_config/vocab_size", text.vocabulary);
  file.read("text_config/hidden_size", text.width);
  file.read("text_config/intermediate_size", text.ffn_width);
  file.read("text_config/num_attention_heads", text.heads);
  file.read("text_config/num_key_value_heads", text.key_heads);
  file.read("text_config/head_dim", text.head_size);
  file.read("text_config/rms_norm_eps", text.epsilon);
  const auto rope_key = [&](const std::string& name, const std::string& formerly_under) {
    const std::string since_transformers_5 = "text_config/rope_parameters/" + name;
    return file.has(since_transformers_5) ? since_transformers_5 : formerly_under + name;
  };
  file.read(rope_key("rope_theta", "text_config/"), text.rope_theta);
  const std::string sections = rope_key("mrope_section", "text_config/rope_scaling/");
  file.read(sections, text.rope_sections);
  file.require(text.rope_sections.size() == 3, sections, "must have three entries");
  file.expect("text_config/attention_bias", false);
  file.expect("text_config/hidden_act", "silu");
  file.require(text.heads % text.key_heads == 0, "text_config/num_key_value_heads", "must divide the number of heads");
  file.require(file.get<int>("text_config/num_hidden_layers") > TextConfig::layers, "text_config/num_hidden_layers",
               fmt::format("must be more than {}", TextConfig::layers));
  return text;
}

void check_image_processor(const Checkpoint& checkpoint) {
  const std::filesystem::path path = checkpoint.root / "processor/preprocessor_config.json";
  if (!std::filesystem::exists(path)) return;
  const ConfigFile file{path};
  file.expect("size/shortest_edge", min_vision_pixels);
  file.expect("image_mean", {0.5, 0.5, 0.5});
  file.expect("image_std", {0.5, 0.5, 0.5});
}

VisionConfig read_vision(const Checkpoint& checkpoint, const TextConfig& text) {
  const ConfigFile file{checkpoint.root / "text_encoder/config.json"};
  VisionConfig vision;
  file.read("vision_config/depth", vision.layers);
  file.read("vision_config/hidden_size", vision.width);
  file.read("vision_config/intermediate_size", vision.ffn_width);
  file.read("vision_config/num_heads", vision.heads);
  file.require(vision.width % (4 * vision.heads) == 0, "vision_config/num_heads", "must leave heads of 4n channels");

  std::int64_t positions = 0;
  file.read("vision_config/num_position_embeddings", positions);
  vision.position_side = std::llround(std::sqrt(positions));
  file.require(vision.position_side * vision.position_side == positions, "vision_config/num_position_embeddings",
               "must be a square");

  const std::string deepstack = "vision_config/deepstack_visual_indexes";
  vision.deepstack_layers = file.get<std::vector<std::int64_t>>(deepstack);
  const auto is_layer = [&](std::int64_t index) { return index >= 0 && index < vision.layers; };
  file.require(std::ranges::all_of(vision.deepstack_layers, is_layer), deepstack, "must name layers of the tower");

  file.expect("vision_config/out_hidden_size", text.width);
  file.expect("vision_config/hidden_act", "gelu_pytorch_tanh");
  file.expect("vision_config/patch_size", 16);
  file.expect("vision_config/temporal_patch_size", 2);
  file.expect("vision_config/spatial_merge_size", 2);
  check_image_processor(checkpoint);
  return vision;
}

/// With what the DiT's place among the other parts decides.
DitConfig placed(DitConfig dit, const Checkpoint& checkpoint, const ModelConfig& others) {
  dit.takes_references = checkpoint.takes_references();
  dit.text_width = others.text.width;
  dit.video_channels = others.video.latents.channels();
  dit.audio_channels = others.audio.latents.channels();
  return dit;
}

DitConfig read_dit(const Checkpoint& checkpoint, const ModelConfig& others) {
  if (checkpoint.file && !std::filesystem::exists(checkpoint.transformer() / "config.json")) {
    return placed(checkpoint.file->sizes(), checkpoint, others);
  }
  const ConfigFile file{checkpoint.transformer() / "config.json"};
  const auto key = [&](const char* diffusers, const char* original) {
    return checkpoint.layout == Layout::diffusers ? diffusers : original;
  };
  DitConfig dit = placed({}, checkpoint, others);
  file.read("num_layers", dit.layers);
  file.read(key("num_refiner_layers", "token_refiner_num_layers"), dit.refiner_layers);
  file.read("hidden_size", dit.width);
  file.read(key("ffn_dim", "ffn_hidden_size"), dit.ffn_width);
  file.read("num_attention_heads", dit.heads);
  file.read("attention_head_dim", dit.head_size);
  file.read(key("freq_dim", "timestep_input_dim"), dit.time_features);
  file.read(key("time_embed_hidden_dim", "time_embed_hidden_size"), dit.time_hidden_width);
  file.read("time_embed_dim", dit.time_width);
  file.read(key("rope_freq_dim", "rope_inv_freq_len"), dit.rope_frequencies);
  file.read_if_present("rope_theta", dit.rope_theta);
  file.read("norm_eps", dit.epsilon);
  file.read("qk_norm_eps", dit.qk_epsilon);
  file.read("final_norm_eps", dit.final_epsilon);
  file.expect("patch_size", {1, 2, 2});
  file.require(6 * dit.rope_frequencies <= dit.head_size, "attention_head_dim", "is too small for its rotation");

  file.expect("text_dim", dit.text_width);
  file.expect(key("in_channels", "latents_dim"), dit.video_channels);
  file.expect(key("audio_in_channels", "audio_latents_dim"), dit.audio_channels);
  return dit;
}

LatentStatistics read_statistics(const ConfigFile& file) {
  LatentStatistics statistics{.mean = file.get<std::vector<float>>("latents_mean")};
  file.read("latents_std", statistics.deviation);
  file.require(statistics.mean.size() == statistics.deviation.size(), "latents_std", "must be as long as the means");
  file.expect("latent_channels", statistics.channels());
  return statistics;
}

EncoderConfig read_encoder(const ConfigFile& file, const Checkpoint& checkpoint) {
  const bool diffusers = checkpoint.layout == Layout::diffusers;
  const std::string strides = diffusers ? "spatial_downsample_factors" : "space_down";
  EncoderConfig encoder;
  std::int64_t unit = 1;
  if (!diffusers) file.read("ch", unit);
  file.read(diffusers ? "block_out_channels" : "ch_mult", encoder.widths);
  for (std::int64_t& width : encoder.widths) width *= unit;
  file.read(strides, encoder.strides);
  file.read(diffusers ? "layers_per_block" : "num_res_blocks", encoder.blocks_per_level);
  file.read_if_present("norm_num_groups", encoder.groups);
  file.read_if_present("norm_eps", encoder.epsilon);
  file.expect(diffusers ? "spatial_padding_mode" : "padding_mode", "reflect");
  file.expect_product(strides, 16);
  file.require(encoder.strides.size() == encoder.widths.size() && std::ranges::max(encoder.strides) == 2, strides,
               "must be 1 or 2 for each level");
  const auto divides = [&](std::int64_t width) { return width % encoder.groups == 0; };
  file.require(std::ranges::all_of(encoder.widths, divides), "norm_num_groups", "must divide the encoder's widths");
  if (!checkpoint.takes_references()) return encoder;

  const std::string in_time = diffusers ? "temporal_downsample_factors" : "time_down";
  file.read(in_time, encoder.time_strides);
  file.require(std::ranges::equal(encoder.time_strides, encoder.strides, std::less_equal{}), in_time,
               "must have an entry for each level, and none above that for space");
  return encoder;
}

VideoConfig read_diffusers_video(const Checkpoint& checkpoint) {
  const ConfigFile file{checkpoint.root / "vae/config.json"};
  VideoConfig video{.latents = read_statistics(file)};
  file.read("decoder_num_layers", video.layers);
  file.read("decoder_num_attention_heads", video.heads);
  file.read("decoder_attention_head_dim", video.head_size);
  file.read("decoder_num_register_tokens", video.registers);
  file.read("decoder_ffn_mult", video.ffn_factor);
  file.read("decoder_rope_theta", video.rope_theta);
  file.read("decoder_rope_dim_ratio", video.rope_ratio);
  file.read("decoder_norm_eps", video.epsilon);
  file.require(video.rope_ratio <= 1, "decoder_rope_dim_ratio", "must be at most 1");
  video.encoder = read_encoder(file, checkpoint);
  file.expect_product("temporal_downsample_factors", 4);
  file.expect("clip_length", 17);
  file.expect("token_drop", 3);
  return video;
}

VideoConfig read_original_video(const Checkpoint& checkpoint) {
  const ConfigFile wrapper{checkpoint.root / "video_vae/config.json"};
  wrapper.expect("vae_clip_length", 17);
  wrapper.expect("vae_token_drop", 3);
  wrapper.expect("vae_tile_size", 256);
  wrapper.expect("vae_tile_overlap_min", 64);

  const ConfigFile file{checkpoint.root / "video_vae/source/config.json"};
  VideoConfig video{.latents = read_statistics(wrapper)};
  file.read("vit_decoder_kwargs/num_layers", video.layers);
  file.read("vit_decoder_kwargs/heads", video.heads);
  file.read("vit_decoder_kwargs/dim_head", video.head_size);
  file.read("vit_decoder_kwargs/rope_theta", video.rope_theta);
  file.read("vit_decoder_kwargs/rope_dim_ratio", video.rope_ratio);
  file.require(video.rope_ratio <= 1, "vit_decoder_kwargs/rope_dim_ratio", "must be at most 1");
  video.encoder = read_encoder(file, checkpoint);
  file.expect_product("time_down", 4);
  return video;
}

AudioConfig read_audio(const Checkpoint& checkpoint) {
  const bool diffusers = checkpoint.layout == Layout::diffusers;
  const ConfigFile file{checkpoint.root / "audio_vae/config.json"};
  const ConfigFile sizes = diffusers ? file : ConfigFile{checkpoint.root / "audio_vae/metadata.json"};
  const std::string prefix = diffusers ? "" : "metadata/kwargs/";

  AudioConfig audio{.latents = read_statistics(file)};
  sizes.read(prefix + "latent_dim", audio.input_width);
  sizes.read(prefix + "decoder_dim", audio.width);
  sizes.read(prefix + "decoder_rates", audio.rates);
  sizes.expect_product(prefix + "decoder_rates", LatentShape{.audio = 1}.audio_samples());
  file.expect(diffusers ? "sampling_rate" : "sample_rate", media_format.sample_rate);

  audio.kernels.clear();
  for (const std::int64_t rate : audio.rates) audio.kernels.push_back(2 * rate - rate % 2);
  file.read_if_present("decoder_kernel_sizes", audio.kernels);
  file.read_if_present("resblock_kernel_sizes", audio.branch_kernels);
  file.read_if_present("resblock_dilation_sizes", audio.branch_dilations);
  file.require(audio.kernels.size() == audio.rates.size(), "decoder_kernel_sizes", "needs an entry for each rate");
  file.require(audio.branch_dilations.size() == audio.branch_kernels.size(), "resblock_dilation_sizes",
               "needs an entry for each kernel");
  const auto is_odd = [](std::int64_t taps) { return taps % 2 == 1; };
  file.require(std::ranges::all_of(audio.branch_kernels, is_odd), "resblock_kernel_sizes", "must be odd");
  if (!checkpoint.takes_references()) return audio;

  sizes.read(prefix + "encoder_dim", audio.encoder_width);
  sizes.read(prefix + "encoder_rates", audio.encoder_rates);
  sizes.expect_product(prefix + "encoder_rates", LatentShape{.audio = 1}.audio_samples());
  file.read_if_present("num_attention_heads", audio.encoder_heads);
  file.require(audio.input_width % audio.encoder_heads == 0, "num_attention_heads", "must divide latent_dim");
  return audio;
}

/// What a pipeline's index says of sampling: at its top, or in MiniMax's own section.
void read_index(const std::filesystem::path& path, ModelConfig& config) {
  if (!std::filesystem::exists(path)) return;
  const Json index = tensor::read_json(path);
  read_sampling(path, index).apply_to(config);
  if (index.contains("_minimax_h3")) read_sampling(path, index.at("_minimax_h3")).apply_to(config);
}

/// How FastVideo says that its merged checkpoint is to be run.
void read_contract(const Checkpoint& checkpoint, ModelConfig& config) {
  const ConfigFile file{checkpoint.contract()};
  file.expect("schema_version", "fasth3-inference-contract-v1");
  file.expect("guidance_scale", 1);
  file.expect("stochastic_sampling", false);
  for (const char* key : {"pdd_steps", "vsa_ref_policy"}) {
    file.require(!file.has(key), key, "belongs to a kind of FastH3 that is not supported");
  }
  file.read_if_present("video_scheduler_shift", config.flow_shift);
  file.read_if_present("audio_scheduler_shift", config.audio_flow_shift);
  file.read_if_present("dmd_denoising_steps", config.ladder);
  for (double& level : config.ladder) level /= 1000;
  file.require(is_ladder(config.ladder), "dmd_denoising_steps", "must fall from at most 1000");

  if (!checkpoint.has_gates(config.dit.layers)) {
    const bool sparse =
        file.has("attention_backend") && file.get<std::string>("attention_backend").starts_with("VIDEO_SPARSE");
    file.require(!sparse, "attention_backend",
                 "calls for sparse attention, but the transformer's weights have no gates");
    return;
  }
  file.expect("vsa_tile_size", 64);
  if (file.has("vsa_sparsity")) config.dit.sparsity = file.get<double>("vsa_sparsity");
  file.require(config.dit.sparsity >= 0 && config.dit.sparsity < 1, "vsa_sparsity", "must be at least 0, and below 1");
}

}  // namespace

BACKLOT_JSON(TextConfig, vocabulary, width, ffn_width, heads, key_heads, head_size, rope_theta, epsilon, rope_sections)
BACKLOT_JSON(VisionConfig, layers, width, ffn_width, heads, position_side, deepstack_layers)
BACKLOT_JSON(DitConfig, layers, refiner_layers, width, ffn_width, heads, head_size, text_width, video_channels,
             audio_channels, time_features, time_hidden_width, time_width, rope_frequencies, rope_theta, epsilon,
             qk_epsilon, final_epsilon)
BACKLOT_JSON(LatentStatistics, mean, deviation)
BACKLOT_JSON(EncoderConfig, widths, strides, blocks_per_level, groups, epsilon)
BACKLOT_JSON(VideoConfig, latents, layers, heads, head_size, registers, ffn_factor, rope_theta, rope_ratio, epsilon,
             encoder)
BACKLOT_JSON(AudioConfig, latents, input_width, width, rates, kernels, branch_kernels, branch_dilations)
BACKLOT_JSON(ModelConfig, text, vision, dit, video, audio, flow_shift, audio_flow_shift)

std::vector<int> ModelConfig::group_sizes() const {
  std::vector<int> sizes;
  for (const int size : {1, 2, 4, 8}) {
    // With more ranks than key heads, several ranks hold the same one.
    const bool keys_split = text.key_heads % size == 0 || size % text.key_heads == 0;
    if (dit.heads % size == 0 && text.heads % size == 0 && keys_split) sizes.push_back(size);
  }
  return sizes;
}

bool is_ladder(const std::vector<double>& levels) {
  return std::ranges::all_of(levels, [](double level) { return level > 0 && level <= 1; }) &&
         std::ranges::adjacent_find(levels, std::less_equal{}) == levels.end();
}

ModelConfig read_config(const Checkpoint& checkpoint) {
  ModelConfig config;  // Not an initialiser list: if one of these threw, GCC 12 would destroy `video` twice.
  config.text = read_text(checkpoint);
  config.vision = read_vision(checkpoint, config.text);
  config.audio = read_audio(checkpoint);
  if (checkpoint.layout == Layout::diffusers) {
    config.video = read_diffusers_video(checkpoint);
    ConfigFile{checkpoint.root / "scheduler/scheduler_config.json"}.read("shift", config.flow_shift);
    ConfigFile{checkpoint.root / "audio_scheduler/scheduler_config.json"}.read("shift", config.audio_flow_shift);
  } else {
    config.video = read_original_video(checkpoint);
    const ConfigFile index{checkpoint.transformer().parent_path() / "model_index.json"};
    index.read("_minimax_h3/sigma_shift_scales/video", config.flow_shift);
    index.read("_minimax_h3/sigma_shift_scales/audio", config.audio_flow_shift);
  }
  for (const char* folder : {"scheduler", "audio_scheduler"}) {
    const std::filesystem::path path = checkpoint.root / folder / "scheduler_config.json";
    if (std::filesystem::exists(path)) check_scheduler(path);
  }
  for (const char* index : {"modular_model_index.json", "model_index.json"})
    read_index(checkpoint.transformer().parent_path() / index, config);
  config.dit = read_dit(checkpoint, config);
  if (checkpoint.file) {
    config.dit = checkpoint.file->fitted(config.dit);
  } else if (!checkpoint.takes_references() && std::filesystem::exists(checkpoint.contract())) {
    read_contract(checkpoint, config);
  }
  return config;
}

ReferenceSizes read_reference_sizes(const Checkpoint& checkpoint) {
  ReferenceSizes sizes;
  const auto read = [&](const char* name, const char* key, int& size, int most) {
    if (!std::filesystem::exists(checkpoint.root / name)) return;
    const ConfigFile file{checkpoint.root / name};
    double stated = size;
    file.read_if_present(key, stated);
    file.require(stated <= most, key, fmt::format("must be at most {}", most));
    size = static_cast<int>(stated);
  };
  constexpr int longest_edge = 4096;
  read("modular_model_index.json", "reference_image_short_edge", sizes.image_short_edge, longest_edge);
  read("modular_model_index.json", "canvas_short_edge", sizes.video_short_edge, longest_edge);
  read("modular_model_index.json", "canvas_max_pixels", sizes.video_pixels, longest_edge * longest_edge / 2);
  read("processor/preprocessor_config.json", "size/longest_edge", sizes.seen_image_pixels, INT_MAX);
  read("processor/video_preprocessor_config.json", "size/longest_edge", sizes.seen_video_pixels, INT_MAX);
  return sizes;
}

}  // namespace backlot::h3
