#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/clip.hpp"

namespace backlot {

enum class Priority { low, normal, high };

/// Something that was accepted, but not quite as it was asked for.
struct Warning {
  std::string code;
  std::string message;
  std::string param;

  bool operator==(const Warning&) const = default;
};

/// Where a clip belongs in a live session's video.
struct Segment {
  std::string session;
  int first_frame = 0;     ///< The number of frames that come before it.
  bool continued = false;  ///< It begins by repeating the last of those, and that frame is left out.
  std::string keyframe;    ///< The key of its first frame, if it has one. That object is the session's.

  bool operator==(const Segment&) const = default;
};

/// The finished video that a clip is added to. The clip begins by repeating its last frame, which is left out.
struct Extension {
  std::string video;  ///< Its id.
  int frames = 0;

  bool operator==(const Extension&) const = default;
};

/// What a client ordered. It never changes once it is accepted.
struct JobRequest {
  std::string tenant = "default";
  std::string profile;
  std::string model;  ///< The name that the client used for the profile.
  Priority priority = Priority::normal;
  ClipSpec spec;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> metadata;
  std::string webhook_url;  ///< Empty if the request named none.
  std::optional<Segment> segment;
  std::optional<Extension> extends;
  int whole_seconds = 0;  ///< The length to report to a client that reads it as an integer. 0: the exact one.

  /// Of the video that comes of it.
  int frames() const { return extends ? extends->frames + spec.frames - 1 : spec.frames; }
  bool operator==(const JobRequest&) const = default;
};

BACKLOT_DECLARE_JSON(Priority);
BACKLOT_DECLARE_JSON(Warning);
BACKLOT_DECLARE_JSON(Segment);
BACKLOT_DECLARE_JSON(Extension);
BACKLOT_DECLARE_JSON(JobRequest);

}  // namespace backlot
