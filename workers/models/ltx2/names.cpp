#include "workers/models/ltx2/names.hpp"

#include <fmt/core.h>

#include "workers/models/ltx2/checkpoint.hpp"

namespace backlot::ltx2 {
namespace {

using WordPairs = std::initializer_list<std::pair<const char*, const char*>>;

std::string with_all_replaced(std::string name, WordPairs pairs) {
  for (const auto& [from, to] : pairs) name = with_words_replaced(name, from, to);
  return name;
}

std::string with_original_norms(const std::string& name) {
  return with_all_replaced(name, {{"norm_q", "q_norm"}, {"norm_k", "k_norm"}});
}

std::string with_original_statistics(const std::string& name) {
  return with_all_replaced(name, {{"latents_mean", "per_channel_statistics.mean-of-means"},
                                  {"latents_std", "per_channel_statistics.std-of-means"}});
}

}  // namespace

std::string with_words_replaced(const std::string& name, std::string_view from, std::string_view to) {
  const std::size_t at = fmt::format(".{}.", name).find(fmt::format(".{}.", from));
  return at == std::string::npos ? name : std::string{name}.replace(at, from.size(), to);
}

std::string original_dit_name(const std::string& name) {
  return with_all_replaced(with_original_norms(name),
                           {{"proj_in", "patchify_proj"},
                            {"audio_proj_in", "audio_patchify_proj"},
                            {"time_embed", "adaln_single"},
                            {"audio_time_embed", "audio_adaln_single"},
                            {"prompt_adaln", "prompt_adaln_single"},
                            {"audio_prompt_adaln", "audio_prompt_adaln_single"},
                            {"av_cross_attn_video_scale_shift", "av_ca_video_scale_shift_adaln_single"},
                            {"av_cross_attn_audio_scale_shift", "av_ca_audio_scale_shift_adaln_single"},
                            {"av_cross_attn_video_a2v_gate", "av_ca_a2v_gate_adaln_single"},
                            {"av_cross_attn_audio_v2a_gate", "av_ca_v2a_gate_adaln_single"},
                            {"video_a2v_cross_attn_scale_shift_table", "scale_shift_table_a2v_ca_video"},
                            {"audio_a2v_cross_attn_scale_shift_table", "scale_shift_table_a2v_ca_audio"}});
}

std::string original_connectors_name(const std::string& name) {
  return with_all_replaced(with_original_norms(name), {{"text_proj_in", "aggregate_embed"},
                                                       {"video_text_proj_in", "video_aggregate_embed"},
                                                       {"audio_text_proj_in", "audio_aggregate_embed"},
                                                       {"video_connector", "video_embeddings_connector"},
                                                       {"audio_connector", "audio_embeddings_connector"},
                                                       {"transformer_blocks", "transformer_1d_blocks"}});
}

// Each half is one flat list there: resnets at the even places, and the changes of size between them.
std::string original_video_name(const std::string& name, const VideoConfig& video) {
  std::vector<std::pair<std::string, std::string>> modules{
      {"encoder.mid_block.resnets.", fmt::format("encoder.down_blocks.{}.res_blocks.", 2 * (video.encoder.size() - 1))},
      {"decoder.mid_block.resnets.", "decoder.up_blocks.0.res_blocks."}};
  for (std::size_t i = 0; i + 1 < video.encoder.size(); ++i) {
    const auto block = [](std::size_t place) { return fmt::format("encoder.down_blocks.{}.", place); };
    modules.emplace_back(block(i) + "resnets.", block(2 * i) + "res_blocks.");
    modules.emplace_back(block(i) + "downsamplers.0.", block(2 * i + 1));
  }
  for (std::size_t i = 0; i + 1 < video.decoder.size(); ++i) {
    const auto block = [](std::size_t place) { return fmt::format("decoder.up_blocks.{}.", place); };
    modules.emplace_back(block(i) + "upsamplers.0.", block(2 * i + 1));
    modules.emplace_back(block(i) + "resnets.", block(2 * i + 2) + "res_blocks.");
  }
  for (const auto& [from, to] : modules) {
    if (name.starts_with(from)) return to + name.substr(from.size());
  }
  return with_original_statistics(name);
}

std::string original_audio_name(const std::string& name) { return with_original_statistics(name); }

std::string original_vocoder_name(const std::string& name) {
  return with_all_replaced(name, {{"conv_in", "conv_pre"},
                                  {"conv_out", "conv_post"},
                                  {"act_out", "act_post"},
                                  {"upsamplers", "ups"},
                                  {"resnets", "resblocks"},
                                  {"downsample.filter", "downsample.lowpass.filter"}});
}

}  // namespace backlot::ltx2
