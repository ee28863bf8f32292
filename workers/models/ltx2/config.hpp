#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

/// The sizes and switches of the model's parts. These values are LTX-2.3's, and this header needs no libtorch.
namespace backlot::ltx2 {

struct GemmaConfig {
  /// A position is divided by the factor.
  struct Rope {
    double theta = 0;
    double factor = 1;
  };

  std::int64_t vocabulary = 262208;
  std::int64_t width = 3840;
  std::int64_t ffn_width = 15360;
  std::int64_t heads = 16;
  std::int64_t key_heads = 8;
  std::int64_t head_size = 256;
  double score_scalar = 256;  ///< Scores are divided by its root.
  double epsilon = 1e-6;
  std::int64_t window = 1024;  ///< Of a local layer.
  Rope local{1e4};
  Rope global{1e6, 8};
  std::vector<bool> is_global = every_sixth(48);  ///< For each layer.

  std::int64_t layers() const { return std::ssize(is_global); }

  static std::vector<bool> every_sixth(int layers) {
    std::vector<bool> chosen(layers);
    for (int layer = 5; layer < layers; layer += 6) chosen[layer] = true;
    return chosen;
  }
};

struct Heads {
  std::int64_t count = 0;
  std::int64_t size = 0;
  bool gated = true;

  std::int64_t width() const { return count * size; }
};

struct ConnectorsConfig {
  struct Stream {
    Heads heads;
    std::int64_t layers = 8;
    std::int64_t registers = 128;
  };

  Stream video{{32, 128}};
  Stream audio{{32, 64}};
  bool projects_each_stream = true;  ///< LTX-2.0 has one projection, and another norm before it.
  bool projection_bias = true;
  double rope_span = 4096;
  double rope_theta = 1e4;
};

struct DitConfig {
  struct Stream {
    Heads heads;
    std::int64_t channels = 128;
    bool modulates_text = true;  ///< Its attention to the prompt has shifts, scales and a gate.
    double time_span = 20;       ///< In seconds.
  };

  Stream video{{32, 128}};
  Stream audio{{32, 64}};
  std::int64_t layers = 48;
  std::int64_t caption_width = 0;  ///< Of contexts that go through a projection first, as LTX-2.0's do. Otherwise 0.
  double epsilon = 1e-6;
  double rope_theta = 1e4;
  double height_span = 2048;  ///< In pixels.
  double width_span = 2048;
  double gate_time_factor = 1;  ///< Of the timestep, for the gates between the streams.
};

struct VideoConfig {
  struct Stride {
    std::int64_t time = 1;
    std::int64_t space = 1;

    std::int64_t volume() const { return time * space * space; }
  };
  /// Resnets at one size.
  struct Level {
    std::int64_t width = 0;
    int resnets = 0;
    Stride from_before;       ///< By which the level before it is shrunk or enlarged.
    bool adds_input = false;  ///< To what the decoder's enlarging convolution gives.
  };

  std::int64_t channels = 128;
  /// In running order. The encoder's last is its middle block, and so is the decoder's first.
  std::vector<Level> encoder{{128, 4}, {256, 6, {1, 2}}, {512, 4, {2, 1}}, {1024, 2, {2, 2}}, {1024, 2, {2, 2}}};
  std::vector<Level> decoder{{1024, 2}, {512, 2, {2, 2}}, {512, 4, {2, 2}}, {256, 6, {2, 1}}, {128, 4, {1, 2}}};
  bool encoder_mirrors = false;  ///< A frame's border is mirrored for each convolution, and not filled with zeros.
  bool decoder_mirrors = false;
};

struct UpsamplerConfig {
  std::int64_t width = 1024;
  int blocks = 4;         ///< Before the enlargement, and as many after it.
  bool rational = false;  ///< Its enlarging convolution is `upsampler.conv`, and not `upsampler.0`.
};

struct AudioConfig {
  std::int64_t channels = 8;
  std::int64_t mel_bins = 64;
  std::vector<std::int64_t> widths{128, 256, 512};  ///< By level. The last runs first.
  int resnets = 3;                                  ///< Of each level.
};

struct VocoderConfig {
  struct Generator {
    std::int64_t width = 0;
    std::vector<std::int64_t> rates;
    std::vector<std::int64_t> kernels;
    std::vector<std::int64_t> branch_kernels{3, 7, 11};
    std::vector<std::vector<std::int64_t>> branch_dilations{{1, 3, 5}, {1, 3, 5}, {1, 3, 5}};
  };
  /// What takes LTX-2.3's 16 kHz to 48.
  struct Extension {
    Generator generator{512, {6, 5, 2, 2, 2}, {12, 11, 4, 4, 4}};
    std::int64_t mel_bins = 64;
    std::int64_t filter_length = 512;
    std::int64_t window = 512;
    std::int64_t hop = 80;
    /// The 16 kHz sound is first held to [-1, 1], as Lightricks' and FastVideo's code does.
    bool clamps_input = false;
  };

  Generator generator{1536, {5, 2, 2, 2, 2, 2}, {11, 4, 4, 4, 4, 4}};
  /// Without one it is LTX-2.0's: 24 kHz, with leaky ReLUs, a last bias and a tanh.
  std::optional<Extension> extension = Extension{};
  double leak = 0.1;
};

struct ModelConfig {
  GemmaConfig text;
  ConnectorsConfig connectors;
  DitConfig dit;
  VideoConfig video;
  std::optional<UpsamplerConfig> upsampler = UpsamplerConfig{};  ///< Without one there is a single stage.
  AudioConfig audio;
  VocoderConfig vocoder;
  bool distilled = true;
};

/// For the fingerprint.
void to_json(nlohmann::json& to, const ModelConfig& from);

}  // namespace backlot::ltx2
