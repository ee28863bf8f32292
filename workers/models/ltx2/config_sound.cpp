#include <fmt/core.h>

#include "workers/models/ltx2/config_readers.hpp"

namespace backlot::ltx2::configs {
namespace {

using GeneratorSizes = VocoderConfig::Generator;

/// The default of every generator in the original layouts, too.
GeneratorSizes ltx_2_0_generator() { return {1024, {6, 5, 2, 2, 2}, {16, 15, 8, 4, 4}}; }

std::vector<Section::Sizes> read_dilations(const Section& file, const std::string& key,
                                           const std::vector<Section::Sizes>& otherwise) {
  if (!file.has(key)) return otherwise;
  file.require(file.value(key).is_array(), key, "must be a list of lists");
  std::vector<Section::Sizes> branches(file.value(key).size());
  for (std::size_t i = 0; i < branches.size(); ++i) branches[i] = file.sizes(fmt::format("{}/{}", key, i), {});
  return branches;
}

/// One that makes `samples` for each frame of its spectrogram.
GeneratorSizes read_generator(const Section& file, const std::string& prefix, const GeneratorSizes& usual,
                              std::int64_t samples) {
  const std::string width = prefix + file.key("hidden_channels", "upsample_initial_channel");
  const std::string rates = prefix + file.key("upsample_factors", "upsample_rates");
  const std::string kernels = prefix + "upsample_kernel_sizes";
  const std::string branch_kernels = prefix + file.key("resnet_kernel_sizes", "resblock_kernel_sizes");
  const std::string dilations = prefix + file.key("resnet_dilations", "resblock_dilation_sizes");
  GeneratorSizes generator;
  generator.width = file.size(width, usual.width);
  generator.rates = file.sizes(rates, usual.rates);
  generator.kernels = file.sizes(kernels, usual.kernels);
  generator.branch_kernels = file.sizes(branch_kernels, usual.branch_kernels);
  generator.branch_dilations = read_dilations(file, dilations, usual.branch_dilations);

  file.require(generator.kernels.size() == generator.rates.size(), kernels, "needs an entry for each rate");
  double product = 1;
  std::int64_t last_width = generator.width;
  for (std::size_t i = 0; i < generator.rates.size(); ++i) {
    const std::int64_t excess = generator.kernels[i] - generator.rates[i];
    file.require(excess >= 0 && excess % 2 == 0, kernels, "must each exceed its rate by an even number");
    product *= static_cast<double>(generator.rates[i]);
    last_width /= 2;
  }
  file.require(product == static_cast<double>(samples), rates, fmt::format("must multiply to {}", samples));
  file.require(last_width > 0, width, "is too small to be halved at every stage");
  file.require(generator.branch_dilations.size() == generator.branch_kernels.size(), dilations,
               "needs an entry for each kernel");
  for (const std::int64_t taps : generator.branch_kernels) file.require(taps % 2 == 1, branch_kernels, "must be odd");
  return generator;
}

void check_stereo(const Section& file, const std::string& prefix, std::int64_t mel_bins) {
  if (file.original()) return file.expect("stereo", true);
  file.expect(prefix + "out_channels", 2);
  file.match(prefix + "in_channels", 128, 2 * mel_bins, "the number of mel bins on both sides");
}

void check_snakes(const Section& file, const std::string& prefix) {
  if (file.original()) {
    file.expect("resblock", "AMP1");
    file.expect("activation", "snakebeta");
    file.expect("use_bias_at_final", false, true);
    return;
  }
  file.expect(prefix + "act_fn", "snakebeta");
  file.expect(prefix + "antialias", true);
  file.expect(prefix + "antialias_ratio", 2);
  file.expect(prefix + "antialias_kernel_size", 12);
  file.expect(prefix + "final_bias", false);
}

/// Whether the first of two generators ends in a clamp.
bool read_clamp(const Section& file) {
  if (file.original()) {
    const bool ends_in_activation = file.flag("apply_final_activation", true);
    if (ends_in_activation) file.expect("use_tanh_at_final", false, true);
    return ends_in_activation;
  }
  file.expect("final_act_fn", "clamp");
  return file.has("final_act_fn");
}

VocoderConfig read_extended_vocoder(const Section& file, const AudioConfig& audio) {
  const Section first = file.original() ? file / "vocoder" : file;
  const Section second = file.original() ? file / "bwe" : file;
  const std::string prefix = file.key("bwe_", "");
  second.expect("input_sampling_rate", 16000);
  second.expect("output_sampling_rate", 48000);
  second.expect(file.key("bwe_final_act_fn", "apply_final_activation"), file.original() ? Json(false) : Json());

  VocoderConfig vocoder;
  VocoderConfig::Extension& extension = *vocoder.extension;
  extension.mel_bins = second.size(file.key("num_mel_channels", "num_mels"), 64);
  extension.filter_length = second.size(file.key("filter_length", "n_fft"), 512);
  extension.window = second.size(file.key("window_length", "n_fft"), 512);
  extension.hop = second.size("hop_length", 80);
  extension.clamps_input = read_clamp(first);
  second.require(160 % extension.hop == 0 && extension.hop <= extension.window, "hop_length",
                 "must divide 160, and be no longer than the window");
  second.require(extension.window == extension.filter_length, "window_length", "must equal 'filter_length'");

  vocoder.generator = read_generator(first, "", file.original() ? ltx_2_0_generator() : vocoder.generator, 160);
  extension.generator =
      read_generator(second, prefix, file.original() ? ltx_2_0_generator() : extension.generator, 3 * extension.hop);
  check_stereo(first, "", audio.mel_bins);
  check_stereo(second, prefix, extension.mel_bins);
  check_snakes(first, "");
  check_snakes(second, prefix);
  return vocoder;
}

VocoderConfig read_plain_vocoder(const Section& file, const AudioConfig& audio) {
  check_stereo(file, "", audio.mel_bins);
  file.expect("output_sampling_rate", 24000);
  if (file.original()) {
    file.expect("resblock", "1");
    for (const char* key : {"apply_final_activation", "use_tanh_at_final", "use_bias_at_final"}) file.expect(key, true);
  } else {
    file.expect("act_fn", "leaky_relu");
    file.expect("antialias", false);
    file.expect("final_act_fn", "tanh", file.is_null("final_act_fn") ? "none" : "tanh");
    file.expect("final_bias", true);
  }
  VocoderConfig vocoder;
  vocoder.generator = read_generator(file, "", ltx_2_0_generator(), 240);
  vocoder.extension.reset();
  vocoder.leak = file.number("leaky_relu_negative_slope", 0.1);
  return vocoder;
}

}  // namespace

AudioConfig read_audio(const Section& whole_file) {
  whole_file.expect(whole_file.key("sample_rate", "model/params/sampling_rate"), 16000);
  whole_file.expect(whole_file.key("mel_hop_length", "preprocessing/stft/hop_length"), 160);
  whole_file.expect(whole_file.key("is_causal", "preprocessing/stft/causal"), true);
  const Section file = whole_file.original() ? whole_file / "model/params/ddconfig" : whole_file;
  file.expect(file.key("output_channels", "out_ch"), 2);
  file.expect("norm_type", "pixel");
  file.expect("causality_axis", "height");
  file.expect("mid_block_add_attention", false, file.original());

  AudioConfig audio;
  audio.channels = file.size(file.key("latent_channels", "z_channels"), 8);
  audio.mel_bins = file.size("mel_bins", whole_file.size("preprocessing/mel/n_mel_channels", 64));
  audio.resnets = file.count("num_res_blocks", 2) + 1;
  audio.widths = file.sizes("ch_mult", {1, 2, 4});
  for (std::int64_t& width : audio.widths) width *= file.size(file.key("base_channels", "ch"), 128);
  file.require(audio.widths.size() == 3, "ch_mult", "must have three levels, to make four frames of a row");
  file.require(audio.mel_bins % 4 == 0, "mel_bins", "must be a multiple of 4");

  const std::int64_t lowest = file.size("resolution", 256) / 4;
  for (const Json& resolution : file.value("attn_resolutions")) {
    file.require(resolution != lowest && resolution != 2 * lowest && resolution != 4 * lowest, "attn_resolutions",
                 "must name no level, as this engine's audio decoder has no attention");
  }
  return audio;
}

VocoderConfig read_vocoder(const Section& file, const AudioConfig& audio) {
  const Json kind = file.value("_class_name", "LTX2Vocoder");
  file.require(file.original() || kind == "LTX2Vocoder" || kind == "LTX2VocoderWithBWE", "_class_name",
               "must be LTX2Vocoder or LTX2VocoderWithBWE");
  const bool extended = file.original() ? file.has("bwe") : kind == "LTX2VocoderWithBWE";
  return extended ? read_extended_vocoder(file, audio) : read_plain_vocoder(file, audio);
}

}  // namespace backlot::ltx2::configs
