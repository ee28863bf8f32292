#pragma once

#include "scheduler/models/family.hpp"

/// LTX-2's rules. The engine counts with the same functions as the API.
namespace backlot::ltx2 {

inline constexpr MediaFormat media_format{.fps = 24, .sample_rate = 48000, .channels = 2};
inline constexpr int cell_pixels = 32;  ///< A latent's extent on each side.
inline constexpr int cell_frames = 8;   ///< And in time, but for the first, which is one frame.
inline constexpr int text_rows = 1024;  ///< The most tokens that a prompt may have, with <bos>.

inline constexpr int distilled_steps = 5;  ///< DreamVerse's. The ladder has 8.
inline constexpr int most_distilled_steps = 8;

/// A clip that goes on from another begins with its last frames. It also hears the sound of more than those.
inline constexpr int repeated_frames = 9;
inline constexpr int heard_frames = 49;

const ModelFamily& family();

/// What the service must know of a checkpoint.
struct Variant {
  bool is_2_0 = false;  ///< And not 2.3.
  bool distilled = true;
  bool has_upsampler = true;
  std::int64_t blocks = 48;
};

/// For a MachineInfo and for Capabilities.
ClipDefaults defaults_of(Variant variant);

/// The runs at full size that follow the spec's `steps` at half size. With none, there is one stage at full size.
int refine_steps(const ClipSpec& spec);

/// How many frames before the clip's first its sound begins.
int lead_frames(const ClipSpec& spec);

/// The rows of sound for so many frames.
int audio_rows(int frames, int fps);

/// The sizes of one stage's latents.
struct LatentShape {
  int frames = 0;
  int height = 0;
  int width = 0;
  int audio = 0;

  /// Of the last stage.
  static LatentShape of(const ClipSpec& spec);
  LatentShape halved() const { return {frames, height / 2, width / 2, audio}; }

  int video_rows() const { return frames * height * width; }
};

}  // namespace backlot::ltx2
