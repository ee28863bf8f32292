#pragma once

#include "workers/contract/inputs.hpp"
#include "workers/models/h3/audio_encoder.hpp"
#include "workers/models/h3/video_encoder.hpp"

namespace backlot::h3 {

/// One input's part of a render's bytes, which must outlive it. A tensor is undefined for what the input lacks.
struct InputMedia {
  Tensor frames;  ///< Bytes [frame, RGB, y, x].
  Tensor sound;   ///< [left and right, time]
  Size seen;
  std::string digest;  ///< Of all this.

  static std::vector<InputMedia> of(const ClipSpec& spec, InputBytes bytes);
};

/// What the DiT is given of an input, before any noise.
struct InputLatents {
  Tensor pictures;  ///< [channel, frame, y, x]
  Tensor sound;     ///< As rows.
};

/// The encoders that only references need.
struct ReferenceEncoders {
  VideoEncoder video;
  AudioEncoder sound;
};

}  // namespace backlot::h3
