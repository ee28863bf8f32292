#include "workers/models/ltx2/config.hpp"

#include "scheduler/base/json.hpp"

namespace backlot::ltx2 {

BACKLOT_JSON(GemmaConfig::Rope, theta, factor)
BACKLOT_JSON(GemmaConfig, vocabulary, width, ffn_width, heads, key_heads, head_size, score_scalar, epsilon, window,
             local, global, is_global)
BACKLOT_JSON(Heads, count, size, gated)
BACKLOT_JSON(ConnectorsConfig::Stream, heads, layers, registers)
BACKLOT_JSON(ConnectorsConfig, video, audio, projects_each_stream, projection_bias, rope_span, rope_theta)
BACKLOT_JSON(DitConfig::Stream, heads, channels, modulates_text, time_span)
BACKLOT_JSON(DitConfig, video, audio, layers, caption_width, epsilon, rope_theta, height_span, width_span,
             gate_time_factor)
BACKLOT_JSON(VideoConfig::Stride, time, space)
BACKLOT_JSON(VideoConfig::Level, width, resnets, from_before, adds_input)
BACKLOT_JSON(VideoConfig, channels, encoder, decoder, encoder_mirrors, decoder_mirrors)
BACKLOT_JSON(UpsamplerConfig, width, blocks, rational)
BACKLOT_JSON(AudioConfig, channels, mel_bins, widths, resnets)
BACKLOT_JSON(VocoderConfig::Generator, width, rates, kernels, branch_kernels, branch_dilations)
BACKLOT_JSON(VocoderConfig::Extension, generator, mel_bins, filter_length, window, hop, clamps_input)
BACKLOT_JSON(VocoderConfig, generator, extension, leak)

void to_json(Json& to, const ModelConfig& from) {
  BACKLOT_WRITE_FIELDS(text, connectors, dit, video, upsampler, audio, vocoder, distilled)
}

}  // namespace backlot::ltx2
