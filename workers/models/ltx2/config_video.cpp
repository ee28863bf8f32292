#include <cmath>

#include <fmt/core.h>

#include "workers/models/ltx2/config_readers.hpp"

namespace backlot::ltx2::configs {
namespace {

using Levels = std::vector<VideoConfig::Level>;
/// What a config calls the strides in space, in time and in both.
using StrideNames = std::array<const char*, 3>;

constexpr StrideNames diffusers_strides{"spatial", "temporal", "spatiotemporal"};

VideoConfig::Stride read_stride(const Section& file, const std::string& key, const Json& name,
                                const StrideNames& names) {
  const auto& [space, time, both] = names;
  file.require(name == space || name == time || name == both, key,
               fmt::format("has {}, but this engine runs only {}, {} and {} there", to_text(name), space, time, both));
  return {.time = name == space ? 1 : 2, .space = name == time ? 1 : 2};
}

bool read_mirrors(const Section& file, const std::string& key, const char* otherwise) {
  const Json mode = file.value(key, otherwise);
  file.require(mode == "zeros" || mode == "reflect", key, "must be \"zeros\" or \"reflect\"");
  return mode == "reflect";
}

void expect_throughout(const Section& file, const std::string& key, const Json& wanted) {
  for (const Json& entry : file.list(key, wanted, 1)) {
    file.require(entry == wanted, key, fmt::format("must be {} throughout", to_text(wanted)));
  }
}

void check_cell(const Section& file, const std::string& key, const Levels& levels) {
  const auto halvings = [&](std::int64_t VideoConfig::Stride::*axis) {
    return std::ranges::count(levels, 2, [&](const auto& level) { return level.from_before.*axis; });
  };
  file.require(halvings(&VideoConfig::Stride::time) == 3 && halvings(&VideoConfig::Stride::space) == 3, key,
               "must make cells of 8 frames and 32x32 pixels");
}

void check_encoder_widths(const Section& file, const std::string& key, const Levels& levels) {
  for (std::size_t i = 1; i < levels.size(); ++i) {
    const std::int64_t volume = levels[i].from_before.volume();
    file.require(levels[i].width % volume == 0 && levels[i - 1].width * volume % levels[i].width == 0, key,
                 fmt::format("cannot fold {} channels into {}", levels[i - 1].width, levels[i].width));
  }
}

void check_decoder_widths(const Section& file, const std::string& key, const Levels& levels) {
  for (std::size_t i = 1; i < levels.size(); ++i) {
    const std::int64_t volume = levels[i].from_before.volume();
    const std::int64_t before = levels[i - 1].width;
    file.require(!levels[i].adds_input || (before % volume == 0 && levels[i].width * volume % before == 0), key,
                 fmt::format("cannot unfold {} channels and add them to {}", before, levels[i].width));
  }
}

Levels read_diffusers_encoder(const Section& file, std::int64_t channels) {
  const auto widths = file.sizes("block_out_channels", {256, 512, 1024, 2048});
  const auto resnets = file.sizes("layers_per_block", {4, 6, 6, 2, 2}, 0);
  const Json types =
      file.list("downsample_type", {"spatial", "temporal", "spatiotemporal", "spatiotemporal"}, widths.size());
  file.require(resnets.size() >= widths.size(), "layers_per_block", "needs an entry for each block");
  expect_throughout(file, "spatio_temporal_scaling", true);
  expect_throughout(file, "down_block_types", "LTX2VideoDownBlock3D");

  Levels levels{{channels, static_cast<int>(resnets.front())}};
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const std::int64_t count = i + 1 < widths.size() ? resnets[i + 1] : resnets.back();
    levels.push_back(
        {widths[i], static_cast<int>(count), read_stride(file, "downsample_type", types[i], diffusers_strides)});
  }
  check_cell(file, "downsample_type", levels);
  check_encoder_widths(file, "block_out_channels", levels);
  return levels;
}

Levels read_diffusers_decoder(const Section& file) {
  const auto widths = file.sizes("decoder_block_out_channels", {256, 512, 1024});
  const auto resnets = file.sizes("decoder_layers_per_block", {5, 5, 5, 5}, 0);
  const auto factors = file.sizes("upsample_factor", {2, 2, 2});
  const Json types = file.list("upsample_type", "spatiotemporal", widths.size());
  const Json residuals = file.list("upsample_residual", true, widths.size());
  file.require(resnets.size() > widths.size(), "decoder_layers_per_block",
               "needs an entry for each block, and one for the middle");
  file.require(factors.size() >= widths.size(), "upsample_factor", "needs an entry for each block");
  expect_throughout(file, "decoder_spatio_temporal_scaling", true);
  expect_throughout(file, "decoder_inject_noise", false);

  // All lists but that of the types run backwards.
  const auto from_end = [](const auto& list, std::size_t i) { return list[list.size() - 1 - i]; };
  Levels levels{{widths.back(), static_cast<int>(resnets.back())}};
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const std::int64_t width = from_end(widths, i);
    const std::int64_t factor = from_end(factors, i);
    file.require(width == levels.back().width && width % factor == 0, "decoder_block_out_channels",
                 "must narrow by 'upsample_factor' alone, as this engine's up blocks have no conv_in");
    file.require(from_end(residuals, i).is_boolean(), "upsample_residual", "must hold true or false");
    levels.push_back({width / factor, static_cast<int>(from_end(resnets, i + 1)),
                      read_stride(file, "upsample_type", types[i], diffusers_strides), from_end(residuals, i)});
  }
  check_cell(file, "upsample_type", levels);
  check_decoder_widths(file, "upsample_residual", levels);
  return levels;
}

/// An original list of blocks, from the pixels inwards. Each is a [name, settings].
class BlockList {
public:
  BlockList(const Section& file, std::string key) : file_{file}, key_{std::move(key)} {
    const Json blocks = file.value(key_);
    file.require(blocks.is_array() && blocks.size() % 2 == 1, key_, "must alternate res_x with changes of size");
    steps_ = blocks.size() / 2;
  }

  /// The changes of size. Number i lies between levels i and i + 1.
  std::size_t steps() const { return steps_; }

  int resnets(std::size_t level) const {
    const std::string block = fmt::format("{}/{}/", key_, 2 * level);
    file_.expect(block + "0", "res_x", nullptr);
    file_.expect(block + "1/inject_noise", false);
    const std::string count = block + (file_.value(block + "1").is_object() ? "1/num_layers" : "1");
    file_.require(file_.has(count), count, "is missing");
    return file_.count(count, 0);
  }

  VideoConfig::Stride stride(std::size_t step, const StrideNames& names) const {
    return read_stride(file_, key_, file_.value(fmt::format("{}/{}/0", key_, 2 * step + 1)), names);
  }

  std::string setting(std::size_t step, const char* name) const {
    return fmt::format("{}/{}/1/{}", key_, 2 * step + 1, name);
  }

  std::int64_t widened(std::int64_t width, std::size_t step, double usual_factor) const {
    const std::string key = setting(step, "multiplier");
    const double product = static_cast<double>(width) * file_.number(key, usual_factor);
    file_.require(product == std::floor(product) && product <= Section::largest_size, key,
                  "makes no possible number of channels");
    return static_cast<std::int64_t>(product);
  }

private:
  const Section& file_;
  std::string key_;
  std::size_t steps_ = 0;
};

Levels read_original_encoder(const Section& file, std::int64_t channels) {
  const BlockList blocks{file, "encoder_blocks"};
  Levels levels{{channels, blocks.resnets(0)}};
  for (std::size_t i = 0; i < blocks.steps(); ++i) {
    levels.push_back({blocks.widened(levels.back().width, i, 2), blocks.resnets(i + 1),
                      blocks.stride(i, {"compress_space_res", "compress_time_res", "compress_all_res"})});
  }
  check_cell(file, "encoder_blocks", levels);
  check_encoder_widths(file, "encoder_blocks", levels);
  return levels;
}

Levels read_original_decoder(const Section& file, std::int64_t channels) {
  const BlockList blocks{file, "decoder_blocks"};
  Levels levels{{file.size("decoder_base_channels", channels), blocks.resnets(0)}};
  for (std::size_t i = 0; i < blocks.steps(); ++i) {
    VideoConfig::Level& outer = levels.back();
    outer.from_before = blocks.stride(i, {"compress_space", "compress_time", "compress_all"});
    // Only compress_all obeys this setting.
    outer.adds_input = outer.from_before.volume() == 8 && file.flag(blocks.setting(i, "residual"), false);
    levels.push_back({blocks.widened(outer.width, i, 1), blocks.resnets(i + 1)});
  }
  std::ranges::reverse(levels);
  check_cell(file, "decoder_blocks", levels);
  check_decoder_widths(file, "decoder_blocks", levels);
  return levels;
}

}  // namespace

VideoConfig read_video(const Section& file) {
  file.expect("in_channels", 3);
  file.expect("out_channels", 3);
  file.expect("patch_size", 4);
  file.expect("scaling_factor", 1);
  file.expect("timestep_conditioning", false, file.original());
  file.expect(file.key("decoder_causal", "causal_decoder"), false, !file.original());

  VideoConfig video;
  video.channels = file.size("latent_channels", 128);
  if (file.original()) {
    file.expect("_class_name", "CausalVideoAutoencoder");
    file.expect("dims", 3);
    file.expect("norm_layer", "pixel_norm");
    file.expect("latent_log_var", "uniform");
    video.encoder = read_original_encoder(file, video.channels);
    video.decoder = read_original_decoder(file, video.channels);
  } else {
    file.expect("patch_size_t", 1);
    file.expect("encoder_causal", true);
    file.expect("spatial_compression_ratio", 32);
    file.expect("temporal_compression_ratio", 8);
    video.encoder = read_diffusers_encoder(file, video.channels);
    video.decoder = read_diffusers_decoder(file);
  }
  const auto padding_key = [&](const char* own) {
    return file.original() && !file.has(own) ? "spatial_padding_mode" : own;
  };
  video.encoder_mirrors = read_mirrors(file, padding_key("encoder_spatial_padding_mode"), "zeros");
  video.decoder_mirrors = read_mirrors(file, padding_key("decoder_spatial_padding_mode"), "reflect");
  return video;
}

UpsamplerConfig read_upsampler(const Section& file, const VideoConfig& video) {
  file.expect("dims", 3);
  file.expect("spatial_upsample", true);
  file.expect("temporal_upsample", false);
  file.match("in_channels", 128, video.channels, "the width of the video VAE's latents");

  const UpsamplerConfig upsampler{
      .width = file.size("mid_channels", file.original() ? 512 : 1024),
      .blocks = file.count("num_blocks_per_stage", 4),
      .rational = file.flag(file.key("use_rational_resampler", "rational_resampler"), !file.original())};
  file.require(upsampler.width % 32 == 0, "mid_channels", "must divide into 32 groups");
  if (upsampler.rational) file.expect(file.key("rational_spatial_scale", "spatial_scale"), 2);
  return upsampler;
}

}  // namespace backlot::ltx2::configs
