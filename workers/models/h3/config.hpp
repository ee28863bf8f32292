#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "scheduler/models/h3.hpp"

/// A checkpoint's sizes. The defaults are those of the release, and are what synthetic weights use.
namespace backlot::h3 {

struct TextConfig {
  /// The DiT reads the residual stream after this many layers, however many there are. No config file says so.
  static constexpr int layers = 50;

  std::int64_t vocabulary = 151936;
  std::int64_t width = 5120;
  std::int64_t ffn_width = 25600;
  std::int64_t heads = 64;
  std::int64_t key_heads = 8;
  std::int64_t head_size = 128;
  double rope_theta = 5e6;
  double epsilon = 1e-6;
  std::vector<std::int64_t> rope_sections{24, 20, 20};  ///< How many of a head's angles follow time, y and x.
};

struct VisionConfig {
  std::int64_t layers = 27;
  std::int64_t width = 1152;
  std::int64_t ffn_width = 4304;
  std::int64_t heads = 16;
  std::int64_t position_side = 48;  ///< Of the square table of position embeddings.
  std::vector<std::int64_t> deepstack_layers{8, 16, 24};
};

struct DitConfig {
  std::int64_t layers = 50;
  std::int64_t refiner_layers = 2;
  std::int64_t width = 5376;
  std::int64_t ffn_width = 14336;
  std::int64_t heads = 56;
  std::int64_t head_size = 128;
  std::int64_t text_width = 5120;
  std::int64_t video_channels = 24;
  std::int64_t audio_channels = 32;
  std::int64_t time_features = 256;
  std::int64_t time_hidden_width = 5376;
  std::int64_t time_width = 2688;
  std::int64_t curve_points = 0;       ///< Of a pruned DiT's table, which has `time_width` coordinates for each.
  std::int64_t rope_frequencies = 16;  ///< For each of time, y and x.
  double rope_theta = 1e4;
  double epsilon = 1e-5;
  double qk_epsilon = 1e-5;
  double final_epsilon = 1e-5;
  /// With gates: the share of video tiles that a tile does not attend to.
  double sparsity = 0.9;
  bool takes_references = false;  ///< It is Ref2VA's. Nothing in its own files says so.

  /// A video row is 2x2 latents.
  std::int64_t video_row_width() const { return 4 * video_channels; }
};

/// A decoder's input is latents·deviation + mean, by channel.
struct LatentStatistics {
  std::vector<float> mean;
  std::vector<float> deviation;

  static LatentStatistics standard(int channels) { return {std::vector(channels, 0.F), std::vector(channels, 1.F)}; }
  std::int64_t channels() const { return static_cast<std::int64_t>(mean.size()); }
};

/// The video VAE's encoder, level by level.
struct EncoderConfig {
  std::vector<std::int64_t> widths{128, 256, 256, 512, 512, 1024};
  std::vector<std::int64_t> strides{2, 2, 2, 2, 1, 1};
  std::int64_t blocks_per_level = 2;
  std::int64_t groups = 32;
  double epsilon = 1e-6;
  std::vector<std::int64_t> time_strides{1, 2, 2, 1, 1, 1};  ///< Read only for references.
};

/// The video VAE's pixels are (RGB − mean) / deviation.
inline constexpr std::array pixel_mean{0.485F, 0.456F, 0.406F};
inline constexpr std::array pixel_deviation{0.229F, 0.224F, 0.225F};

struct VideoConfig {
  LatentStatistics latents = LatentStatistics::standard(24);
  std::int64_t layers = 36;
  std::int64_t heads = 32;
  std::int64_t head_size = 64;
  std::int64_t registers = 4;
  std::int64_t ffn_factor = 4;
  double rope_theta = 100;
  double rope_ratio = 0.75;
  double epsilon = 1e-5;
  EncoderConfig encoder;

  std::int64_t width() const { return heads * head_size; }
};

struct AudioConfig {
  LatentStatistics latents = LatentStatistics::standard(32);
  std::int64_t input_width = 2048;
  std::int64_t width = 1024;  ///< Each stage halves it.
  std::vector<std::int64_t> rates{5, 5, 2, 2, 2, 2, 2};
  std::vector<std::int64_t> kernels{9, 9, 4, 4, 4, 4, 4};
  std::vector<std::int64_t> branch_kernels{3, 7, 11};
  std::vector<std::vector<std::int64_t>> branch_dilations{{1, 3, 5}, {1, 3, 5}, {1, 3, 5}};

  // Read only for references.
  std::int64_t encoder_width = 64;  ///< Each stage doubles it.
  std::vector<std::int64_t> encoder_rates{2, 4, 4, 5, 5};
  std::int64_t encoder_heads = 8;
};

struct ModelConfig {
  TextConfig text;
  VisionConfig vision;
  DitConfig dit;
  VideoConfig video;
  AudioConfig audio;
  double flow_shift = 12;
  double audio_flow_shift = 3;
  std::vector<double> ladder;  ///< As in a Recipe.

  /// Those of 1, 2, 4 and 8 over which the DiT's and the text encoder's heads can be split.
  std::vector<int> group_sizes() const;
};

BACKLOT_DECLARE_JSON(ModelConfig);

/// Whether the levels fall strictly from at most 1, and stay above 0.
bool is_ladder(const std::vector<double>& levels);

struct Checkpoint;

/// Throws a Failure that names the file and the key if one is missing, or holds what this engine cannot run.
ModelConfig read_config(const Checkpoint& checkpoint);
ReferenceSizes read_reference_sizes(const Checkpoint& checkpoint);

}  // namespace backlot::h3
