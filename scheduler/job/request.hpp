#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/deliverable.hpp"
#include "scheduler/job/sequence.hpp"

namespace backlot {

enum class Priority { low, normal, high };

/// Something that was accepted, but not quite as it was asked for.
struct Warning {
  std::string code;
  std::string message;
  std::string param;

  bool operator==(const Warning&) const = default;
};

/// A finished video that a clip is added to.
struct EarlierVideo {
  std::string id;
  StoredObject copy;  ///< The job's own, since the video may be deleted meanwhile.

  bool operator==(const EarlierVideo&) const = default;
};

/// What becomes of a clip. By default it is a video by itself.
struct Delivery {
  int first_frame = 0;     ///< The number of frames that come before it in a longer video.
  bool continued = false;  ///< It begins by repeating the last of those, and the repeats are left out.
  /// The live session that is sent it piece by piece, and for which its tail is kept.
  std::string session;
  /// The video that has the earlier frames, if the job's result is to be the two joined.
  std::optional<EarlierVideo> follows;
  /// The sequence that it was rendered for, and the part that is its shot. Its master and its last frame are kept.
  std::string sequence;
  Trim trim;

  bool operator==(const Delivery&) const = default;
};

/// What a client ordered. It never changes once it is accepted.
struct JobRequest {
  std::string tenant = "default";
  std::string profile;
  std::string family;
  std::string model;  ///< The name that the client used for the profile.
  Priority priority = Priority::normal;
  ClipSpec spec;
  std::string original_prompt;  ///< What the client sent, if a language model wrote the spec's prompt from it.
  std::vector<Warning> warnings;
  std::map<std::string, std::string> metadata;
  std::string webhook_url;  ///< Empty if the request named none.
  Delivery delivery;
  int whole_seconds = 0;  ///< The length to report to a client that reads it as an integer. 0: the exact one.
  std::vector<Deliverable> formats;  ///< The files to make beside the MP4.
  int pause_after_step = 0;
  std::vector<std::string> takes;  ///< All the jobs of a request that made several, with this one.
  std::string origin;              ///< The job that this is a rerun or a retake of.
  std::string batch;
  /// Set for a sequence, which no group renders. Its spec then describes the joined video.
  std::optional<SequencePlan> plan;

  bool is_shot() const { return !delivery.sequence.empty(); }
  /// Every object that it names, LoRAs apart.
  std::vector<StoredObject> objects() const;

  /// The clip's first frames, which are left out with their sound.
  int skipped_frames() const { return delivery.continued ? spec.repeated_frames() : 0; }
  /// Of the video that comes of it.
  int frames() const {
    if (is_shot()) return delivery.trim.frames;
    return delivery.follows ? delivery.first_frame + spec.frames - skipped_frames() : spec.frames;
  }
  bool operator==(const JobRequest&) const = default;
};

BACKLOT_DECLARE_JSON(Priority);
BACKLOT_DECLARE_JSON(Warning);
BACKLOT_DECLARE_JSON(JobRequest);

}  // namespace backlot
