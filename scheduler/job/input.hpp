#pragma once

#include <cstdint>
#include <string>

#include "scheduler/job/format.hpp"

namespace backlot {

/// Something in the object store, with what is needed to trust it.
struct StoredObject {
  std::string key;
  std::int64_t bytes = 0;
  std::string sha256;

  bool operator==(const StoredObject&) const = default;
};

/// What an input is to the clip. A `tail` is what a model kept of the clip before, to go on from it: its last frames,
/// and then whatever else that model wants. `unknown` stands for a role of a later release.
enum class InputRole { first_frame, last_frame, reference, tail, unknown };

/// How its object holds it. An image is rows of 8-bit RGB. A video or a sound is the file that the client sent, which a
/// worker decodes: a video's pixels would take a hundred times the room.
enum class MediaKind { image, video, audio, unknown };

/// What the model is given of an input, at the clip's rates.
struct MediaShape {
  Size size;
  int frames = 1;
  int samples = 0;  ///< Of each channel.
  Size seen;        ///< At which a text encoder is shown a reference.

  std::size_t picture_bytes() const { return frames * rgb_bytes(size); }
  /// Its frames in rows of 8-bit RGB, and then each channel of its sound in float32.
  std::size_t bytes(int channels) const { return picture_bytes() + sizeof(float) * channels * samples; }
  /// Of its frames, or of its sound if it has none.
  double seconds(MediaFormat format) const {
    return frames > 0 ? format.seconds_of(frames) : static_cast<double>(samples) / format.sample_rate;
  }

  bool operator==(const MediaShape&) const = default;
};

/// Media that the model is given.
struct Input {
  InputRole role = InputRole::first_frame;
  MediaKind kind = MediaKind::image;
  StoredObject object;
  MediaShape shape;
  double start_seconds = 0;  ///< Where the part that is used begins, in a video or a sound.

  bool is_reference() const { return role == InputRole::reference; }
  bool operator==(const Input&) const = default;
};

/// As requests and records spell it.
std::string name_of(InputRole role);
std::string name_of(MediaKind kind);

/// Where a keyframe lies, as several dialects and the records count: 0 for the first frame and -1 for the last.
inline int frame_index_of(InputRole role) { return role == InputRole::last_frame ? -1 : 0; }
inline InputRole keyframe_role(int frame_index) {
  return frame_index == 0 ? InputRole::first_frame : InputRole::last_frame;
}

BACKLOT_DECLARE_JSON(StoredObject);
BACKLOT_DECLARE_JSON(MediaKind);
BACKLOT_DECLARE_JSON(MediaShape);

}  // namespace backlot
