#include "workers/models/ltx2/config_readers.hpp"

namespace backlot::ltx2::configs {
namespace {

/// `scaling` has the type and the factor.
GemmaConfig::Rope read_gemma_rope(const Section& scaling, double theta) {
  GemmaConfig::Rope rope{scaling.number("rope_theta", theta)};
  const std::string type = scaling.has("rope_type") ? "rope_type" : "type";
  scaling.require(scaling.has(type) || !scaling.has("factor"), "rope_type", "is missing, and the factor needs one");
  if (scaling.value(type, "default") == "default") return rope;
  scaling.expect(type, "linear");
  scaling.require(scaling.has("factor"), "factor", "is missing");
  rope.factor = scaling.number("factor", 1);
  return rope;
}

std::vector<bool> read_global_layers(const Section& file) {
  const std::int64_t layers = file.size("num_hidden_layers", 26);
  std::vector<bool> is_global;
  if (!file.has("layer_types")) {
    const std::int64_t period = file.size("sliding_window_pattern", 6);
    for (std::int64_t layer = 1; layer <= layers; ++layer) is_global.push_back(layer % period == 0);
    return is_global;
  }
  for (const Json& type : file.list("layer_types", {}, layers)) {
    file.require(type == "full_attention" || type == "sliding_attention", "layer_types",
                 "may hold only \"full_attention\" and \"sliding_attention\"");
    is_global.push_back(type == "full_attention");
  }
  file.require(std::ssize(is_global) == layers, "layer_types", "must have one entry for each layer");
  return is_global;
}

std::int64_t read_registers(const Section& file, const std::string& key) {
  const std::int64_t registers = file.size(key, 128);
  file.require(!file.is_null(key) && 1024 % registers == 0, key, "must divide the 1024 rows of a context");
  return registers;
}

ConnectorsConfig read_diffusers_connectors(const Section& file, const GemmaConfig& text) {
  ConnectorsConfig connectors;
  connectors.projects_each_stream = file.flag("per_modality_projections", false);
  connectors.projection_bias = file.flag("proj_bias", false);
  connectors.rope_span = file.number("connector_rope_base_seq_len", 4096);
  connectors.rope_theta = file.number("rope_theta", 1e4);
  check_rotation(file);
  file.match("caption_channels", 3840, text.width, "Gemma's width");
  file.match("text_proj_in_factor", 49, text.layers() + 1, "the number of Gemma's states");

  const auto read_stream = [&](const std::string& name, std::int64_t usual_width) {
    const ConnectorsConfig::Stream stream{
        .heads = read_heads(file, name + "_connector_", {30, 128, file.flag(name + "_gated_attn", false)}),
        .layers = file.count(name + "_connector_num_layers", 2),
        .registers = read_registers(file, name + "_connector_num_learnable_registers")};
    if (connectors.projects_each_stream) {
      file.match(name + "_hidden_dim", usual_width, stream.heads.width(), "the width of that connector's heads");
    }
    return stream;
  };
  connectors.video = read_stream("video", 4096);
  connectors.audio = read_stream("audio", 2048);
  return connectors;
}

ConnectorsConfig read_original_connectors(const Section& file, const GemmaConfig& text) {
  ConnectorsConfig connectors;
  connectors.projects_each_stream = file.flag("caption_proj_before_connector", false);
  connectors.projection_bias = connectors.projects_each_stream;
  for (const char* key :
       {"caption_projection_first_linear", "caption_projection_second_linear", "caption_proj_input_norm"}) {
    if (connectors.projects_each_stream && file.layout() == Layout::lightricks) file.expect(key, false);
  }
  file.expect("connector_ff_bias", true);

  if (file.layout() == Layout::lightricks) {
    connectors.rope_span = file.number_at("connector_positional_embedding_max_pos", 0, 1);
    file.match("caption_channels", text.width, text.width, "Gemma's width");
  } else {
    // FastVideo takes the precision of the frequencies from the transformer, where it is checked.
    connectors.rope_span = file.number_at("connector_positional_embedding_max_pos", 0, 4096);
    connectors.rope_theta = file.number("connector_positional_embedding_theta", 1e4);
    file.expect("connector_rope_type", "split");
    file.expect("text_len", 1024);
    file.expect("padding_side", "left");
    file.match("feature_extractor_in_features", 3840 * 49, text.width * (text.layers() + 1),
               "the width of all Gemma's states");
  }

  connectors.video.heads =
      read_heads(file, "connector_", {30, 128, file.flag("connector_apply_gated_attention", false)});
  connectors.video.layers = file.count("connector_num_layers", 2);
  connectors.video.registers = read_registers(file, "connector_num_learnable_registers");
  connectors.audio.heads = read_heads(file, "audio_connector_", connectors.video.heads);
  connectors.audio.layers = file.count("audio_connector_num_layers", static_cast<int>(connectors.video.layers));
  connectors.audio.registers = connectors.video.registers;
  return connectors;
}

}  // namespace

GemmaConfig read_gemma(const Section& whole_file) {
  whole_file.expect("model_type", "gemma3");
  whole_file.require(!whole_file.has("quantization_config"), "quantization_config",
                     "marks quantised weights; use a copy of Gemma in bf16");
  whole_file.require(whole_file.has("text_config"), "text_config", "is missing; use Gemma 3's own config.json");
  const Section file = whole_file / "text_config";
  file.expect("hidden_activation", "gelu_pytorch_tanh");
  file.expect("attention_bias", false);
  file.expect("attn_logit_softcapping", nullptr);
  file.expect("use_bidirectional_attention", false);

  GemmaConfig text;
  text.vocabulary = file.size("vocab_size", 262208);
  text.width = file.size("hidden_size", 2304);
  text.ffn_width = file.size("intermediate_size", 9216);
  text.heads = file.size("num_attention_heads", 8);
  text.key_heads = file.size("num_key_value_heads", 4);
  text.head_size = file.size("head_dim", 256);
  text.score_scalar = file.number("query_pre_attn_scalar", 256);
  text.epsilon = file.number("rms_norm_eps", 1e-6);
  text.window = file.size("sliding_window", 4096);
  text.is_global = read_global_layers(file);
  file.require(text.heads % text.key_heads == 0, "num_key_value_heads", "must divide the number of heads");
  file.require(text.head_size % 2 == 0, "head_dim", "must be even");

  // transformers 5 writes rope_parameters, and still obeys the older keys.
  const Section ropes = file / "rope_parameters";
  const double theta = (ropes / "full_attention").number("rope_theta", file.number("rope_theta", 1e6));
  text.global = read_gemma_rope(file.has("rope_scaling") ? file / "rope_scaling" : ropes / "full_attention", theta);
  text.local = read_gemma_rope(ropes / "sliding_attention", file.number("rope_local_base_freq", 1e4));
  return text;
}

ConnectorsConfig read_connectors(const Section& file, const GemmaConfig& text) {
  const ConnectorsConfig connectors =
      file.original() ? read_original_connectors(file, text) : read_diffusers_connectors(file, text);
  if (connectors.projects_each_stream) return connectors;
  const char* const reason = "times the size of a head must be Gemma's width, as one projection feeds both connectors";
  file.require(connectors.video.heads.width() == text.width,
               file.key("video_connector_num_attention_heads", "connector_num_attention_heads"), reason);
  file.require(connectors.audio.heads.width() == text.width, "audio_connector_num_attention_heads", reason);
  return connectors;
}

}  // namespace backlot::ltx2::configs
