#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "workers/contract/backend.hpp"
#include "workers/media/video/clip_reader.hpp"
#include "workers/media/video/mp4_encoder.hpp"

namespace backlot::test {

inline constexpr MediaFormat clip_format{.fps = 24, .sample_rate = 32000, .channels = 2};

/// Raw frames and sound, in the forms that the encoder takes.
struct RawClip {
  Size size;
  std::vector<std::uint8_t> pixels;
  std::vector<float> sound;

  /// Drifting waves, different in each plane and for each `variant`, and a different chirp in each channel.
  static RawClip moving(Size size, int frames, int variant = 0) {
    RawClip clip{size};
    for (int frame = 0; frame < frames; ++frame) {
      for (int plane = 0; plane < 3; ++plane) {
        const int shrink = plane == 0 ? 1 : 2;
        for (int y = 0; y < size.height / shrink; ++y) {
          for (int x = 0; x < size.width / shrink; ++x) {
            const double phase = 0.11 * x + 0.07 * y + 0.3 * frame + 2 * plane + 0.17 * variant;
            clip.pixels.push_back(static_cast<std::uint8_t>(128 + 80 * std::sin(phase)));
          }
        }
      }
    }
    const long length = 800 * std::lround(frames * 40.0 / clip_format.fps);
    for (const double hertz : {900, 2300}) {
      for (long i = 0; i < length; ++i) {
        const double time = static_cast<double>(i) / clip_format.sample_rate;
        clip.sound.push_back(static_cast<float>(0.4 * std::sin(2 * std::numbers::pi * (hertz + 90 * time) * time)));
      }
    }
    return clip;
  }

  /// Gives the frames 17 at a time, as the model does.
  void feed(Mp4Encoder& encoder) const {
    encoder.add_audio(sound);
    for (std::span rest{pixels}; !rest.empty();) {
      const auto chunk = rest.first(std::min(rest.size(), 17 * frame_bytes(size)));
      encoder.add_frames(chunk);
      rest = rest.subspan(chunk.size());
    }
  }

  void save(const std::filesystem::path& path, const EncoderSettings& settings = {}) const {
    Mp4Encoder encoder{path, size, clip_format, settings};
    feed(encoder);
    encoder.finish();
  }
};

struct DecodedClip : RawClip {
  ClipContents contents;

  explicit DecodedClip(const std::filesystem::path& path) {
    std::vector<float> right;
    const auto on_frame = [&](Size frame_size, std::span<const std::uint8_t> frame) {
      size = frame_size;
      pixels.insert(pixels.end(), frame.begin(), frame.end());
    };
    const auto on_samples = [&](std::span<const float> samples) {
      for (std::size_t i = 0; i < samples.size(); ++i) (i % 2 == 0 ? sound : right).push_back(samples[i]);
    };
    contents = read_clip(path, {on_frame, on_samples});
    sound.insert(sound.end(), right.begin(), right.end());
  }
};

/// The peak signal-to-noise ratio in dB, of sequences of one length.
template <class Value>
double psnr(const std::vector<Value>& a, const std::vector<Value>& b, double peak) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
  return 10 * std::log10(peak * peak * static_cast<double>(a.size()) / squares);
}

}  // namespace backlot::test
