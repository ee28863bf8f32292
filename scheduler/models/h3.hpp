#pragma once

#include "scheduler/models/family.hpp"

/// MiniMax-H3's rules. The engine counts with the same functions as the API.
namespace backlot::h3 {

inline constexpr MediaFormat media_format{.fps = 24, .sample_rate = 32000, .channels = 2};
inline constexpr int canvas_multiple = 32;
inline constexpr int min_vision_pixels = 65536;

const ModelFamily& family();
ReferenceRule reference_rule();

inline constexpr const char* eight_step_release = "FastVideo/FastVideo-FastH3-8-Step-V2";

/// It asks for the second-order sampler.
bool is_multistep(const ClipSpec& spec);

/// The sizes of a clip's latents.
struct LatentShape {
  int frames = 0;
  int height = 0;
  int width = 0;
  int audio = 0;  ///< Latents per channel.

  /// `canvas` is in multiples of 32 and `frames` is 17n + 5.
  static LatentShape of(Size canvas, int frames);
  static LatentShape of(const ClipSpec& spec) { return of(spec.canvas(), spec.frames); }
  static LatentShape of(const Input& input);

  int video_rows() const { return frames * (height / 2) * (width / 2); }
  int audio_rows() const { return media_format.channels * audio; }
  int media_rows() const { return video_rows() + audio_rows(); }
  int audio_samples() const { return 800 * audio; }  ///< Per channel.
};

/// The size at which the text encoder is shown a keyframe: the canvas, enlarged if it is small.
Size vision_size(Size canvas);
Size vision_size(const Input& input);

/// A checkpoint's `input_sizes`. These values are the release's.
struct ReferenceSizes {
  int image_short_edge = 2048;
  int video_short_edge = 768;
  int video_pixels = 1344 * 768;
  int seen_image_pixels = 1 << 24;  ///< The most that the text encoder is shown of one reference.
  int seen_video_pixels = 3 << 23;

  static ReferenceSizes of(const Parameters& sizes);
  Parameters as_parameters() const;
};

/// The text encoder is shown every twelfth frame of a video, in pairs.
inline constexpr int frames_between_seen = 12;

/// What the text encoder reads of the inputs is pieces of text, each tokenised alone. Some lead a block of vision
/// tokens.
struct Caption {
  std::string text;
  Size grid;  ///< The block's tokens across and down. Zero if there is none.
  bool of_video = false;
};

std::vector<Caption> captions_of(const ClipSpec& spec);

}  // namespace backlot::h3
