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

/// What an input is to the clip. `unknown` stands for a role of a later release.
enum class InputRole { first_frame, last_frame, unknown };

/// How its object holds it. An image is rows of 8-bit RGB.
enum class MediaKind { image, unknown };

struct MediaShape {
  Size size;
  int frames = 1;

  bool operator==(const MediaShape&) const = default;
};

/// Media that the model is given, already decoded and fitted.
struct Input {
  InputRole role = InputRole::first_frame;
  MediaKind kind = MediaKind::image;
  StoredObject object;
  MediaShape shape;

  bool operator==(const Input&) const = default;
};

/// As requests and records spell it.
std::string name_of(InputRole role);

/// Where a keyframe lies, as several dialects and the records count: 0 for the first frame and -1 for the last.
inline int frame_index_of(InputRole role) { return role == InputRole::last_frame ? -1 : 0; }
inline InputRole keyframe_role(int frame_index) {
  return frame_index == 0 ? InputRole::first_frame : InputRole::last_frame;
}

BACKLOT_DECLARE_JSON(StoredObject);

}  // namespace backlot
