#include "workers/models/ltx2/config_readers.hpp"

namespace backlot::ltx2::configs {
namespace {

void check_dit_design(const Section& file) {
  check_rotation(file);
  file.expect("activation_fn", "gelu-approximate");
  file.expect("qk_norm", file.key("rms_norm_across_heads", "rms_norm"));
  file.expect("norm_elementwise_affine", false);
  file.expect("timestep_scale_multiplier", 1000);
  for (const char* key : {"attention_bias", "audio_ff_bias", "use_prompt_adaln_single"}) file.expect(key, true);
  file.require(!file.has("quantization_config"), "quantization_config", "marks quantised weights; use those in bf16");

  if (file.original()) {
    for (const char* key :
         {"use_middle_indices_grid", "use_audio_video_cross_attention", "av_cross_ada_norm", "cross_attention_norm"}) {
      file.expect(key, true);
    }
    for (const char* key : {"share_ff", "only_cross_attention", "double_self_attention"}) file.expect(key, false);
    file.expect("standardization_norm", "rms_norm");
    file.expect("positional_embedding_type", "rope");
    file.expect("norm_eps", 1e-6);  // There it would also reach the norms that diffusers keeps at this value.
    return;
  }
  for (const char* key : {"patch_size", "patch_size_t", "audio_patch_size", "audio_patch_size_t", "causal_offset"}) {
    file.expect(key, 1);
  }
  file.expect("attention_out_bias", true);
  file.expect("vae_scale_factors", {8, 32, 32});
  file.expect("audio_scale_factor", 4);
  file.expect("audio_sampling_rate", 16000);
  file.expect("audio_hop_length", 160);
}

/// The original layouts have one list for all axes.
double read_span(const Section& file, const std::string& prefix, const char* key, std::size_t axis, double otherwise) {
  return file.original() ? file.number_at(prefix + "positional_embedding_max_pos", axis, otherwise)
                         : file.number(prefix + key, otherwise);
}

/// `prefix` is "audio_", or empty for the video.
DitConfig::Stream read_dit_stream(const Section& file, const std::string& prefix, const Heads& usual,
                                  std::int64_t channels) {
  const auto key = [&](const char* diffusers, const char* for_both) {
    return file.original() ? for_both : prefix + diffusers;
  };
  const DitConfig::Stream stream{
      .heads = read_heads(file, prefix,
                          {usual.count, usual.size, file.flag(key("gated_attn", "apply_gated_attention"), false)}),
      .channels = channels,
      .modulates_text = file.flag(key("cross_attn_mod", "cross_attention_adaln"), false),
      .time_span = read_span(file, prefix, "pos_embed_max_pos", 0, 20)};
  file.match(prefix + "in_channels", 128, channels, "the width of its VAE's latents");
  file.match(prefix + "out_channels", channels, channels, "the width of its VAE's latents");
  file.match(prefix + "cross_attention_dim", usual.width(), stream.heads.width(), "the width of that stream's heads");
  return stream;
}

void check_contexts(const Section& file, const DitConfig& dit, const ConnectorsConfig& connectors) {
  const auto check = [&](const std::string& prefix, const Heads& stream, const Heads& connector) {
    const std::string key = dit.caption_width ? "caption_channels" : prefix + "cross_attention_dim";
    const std::int64_t width = dit.caption_width ? dit.caption_width : stream.width();
    file.match(key, width, connector.width(), "the width of its connector");
  };
  check("", dit.video.heads, connectors.video.heads);
  check("audio_", dit.audio.heads, connectors.audio.heads);
}

}  // namespace

void check_rotation(const Section& file) {
  file.expect("rope_type", "split", file.key("interleaved", "split"));
  if (file.layout() == Layout::lightricks) {
    file.expect("frequencies_precision", "float64", "float32");
  } else {
    file.expect(file.key("rope_double_precision", "double_precision_rope"), true);
  }
}

Heads read_heads(const Section& file, const std::string& prefix, const Heads& otherwise) {
  const Heads heads{file.size(prefix + "num_attention_heads", otherwise.count),
                    file.size(prefix + "attention_head_dim", otherwise.size), otherwise.gated};
  file.require(heads.size % 2 == 0 && heads.size >= 4, prefix + "attention_head_dim", "must be even, and at least 4");
  return heads;
}

DitConfig read_dit(const Section& file, const ModelConfig& others) {
  check_dit_design(file);
  DitConfig dit;
  dit.video = read_dit_stream(file, "", {32, 128}, others.video.channels);
  dit.audio = read_dit_stream(file, "audio_", {32, 64}, others.audio.channels * others.audio.mel_bins / 4);
  dit.layers = file.size("num_layers", 48);
  dit.epsilon = file.number("norm_eps", 1e-6);
  dit.rope_theta = file.number(file.key("rope_theta", "positional_embedding_theta"), 1e4);
  dit.height_span = read_span(file, "", "base_height", 1, 2048);
  dit.width_span = read_span(file, "", "base_width", 2, 2048);
  dit.gate_time_factor = (file.original() ? file.number("av_ca_timestep_scale_multiplier", 1)
                                          : file.number("cross_attn_timestep_scale_multiplier", 1000)) /
                         1000;
  const bool projects =
      file.original() ? !file.flag("caption_proj_before_connector", false) : file.flag("use_prompt_embeddings", true);
  dit.caption_width = projects ? file.size("caption_channels", 3840) : 0;

  file.require(dit.video.heads.width() >= 12, "attention_head_dim", "leaves too few channels for three axes");
  file.require(dit.audio.heads.count == dit.video.heads.count, "audio_num_attention_heads",
               "must equal 'num_attention_heads', as the streams share their angles");
  file.require(dit.audio.modulates_text == dit.video.modulates_text, "audio_cross_attn_mod",
               "must equal 'cross_attn_mod'");
  check_contexts(file, dit, others.connectors);
  return dit;
}

bool read_distilled(const Section& scheduler) {
  scheduler.expect("_class_name", "FlowMatchEulerDiscreteScheduler");
  scheduler.expect("num_train_timesteps", 1000);
  for (const char* key :
       {"stochastic_sampling", "invert_sigmas", "use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas"}) {
    scheduler.expect(key, false);
  }
  if (!scheduler.flag("use_dynamic_shifting", false)) {
    scheduler.expect("shift", 1);
    scheduler.expect("shift_terminal", nullptr);
    return true;
  }
  scheduler.expect("time_shift_type", "exponential");
  scheduler.expect("base_shift", 0.95, 0.5);
  scheduler.expect("max_shift", 2.05, 1.15);
  scheduler.expect("base_image_seq_len", 1024, 256);
  scheduler.expect("max_image_seq_len", 4096);
  scheduler.expect("shift_terminal", 0.1, nullptr);
  return false;
}

}  // namespace backlot::ltx2::configs
