#pragma once

#include "scheduler/base/error.hpp"
#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/clip.hpp"
#include "scheduler/job/work.hpp"

namespace backlot {

/// The frames of a clip that are kept, with their sound.
struct Trim {
  int skipped = 0;
  int frames = 0;

  bool operator==(const Trim&) const = default;
};

/// One part of a sequence: a clip to render, or a video that was already finished.
struct PlannedShot {
  std::string video;  ///< The id that its job has or will have, or that of the finished video.
  Trim trim;
  bool continued = false;  ///< Its first input is the last frame of the shot before.
  bool reused = false;     ///< It has its job from an earlier sequence.
  std::string profile;
  std::string model;
  ClipSpec spec;
  std::string original_prompt;  ///< As in a request.
  Work work;
  std::map<std::string, std::string> metadata;
  // Of a finished video alone.
  std::optional<StoredObject> copy;  ///< The sequence's own, since the video may be deleted meanwhile.
  std::optional<Capabilities> made_by;

  /// Its first frame is not known until the shot before has been rendered.
  bool awaits_frame() const { return continued && spec.inputs.front().object.key.empty(); }
  bool operator==(const PlannedShot& other) const { return video == other.video; }
};

/// A client's sound, and its place in a sequence.
struct SoundCue {
  StoredObject file;
  double at = 0;  ///< All in seconds.
  double from = 0;
  std::optional<double> seconds;
  double fade_in = 0;
  double fade_out = 0;
  double gain = 1;
  bool replaces = false;  ///< The model's sound is silent meanwhile.

  bool operator==(const SoundCue&) const = default;
};

/// What a sequence is made of. It never changes once it is accepted.
struct SequencePlan {
  std::vector<PlannedShot> shots;
  std::vector<SoundCue> soundtrack;
  double model_gain = 1;

  bool operator==(const SequencePlan&) const = default;
};

BACKLOT_DECLARE_JSON(Trim);
BACKLOT_DECLARE_JSON(SequencePlan);

}  // namespace backlot
