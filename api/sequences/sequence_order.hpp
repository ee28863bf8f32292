#pragma once

#include "api/request/order.hpp"
#include "api/request/tree.hpp"
#include "scheduler/job/sequence.hpp"

/// What a request says of a sequence. Nothing here opens a file. These throw Failures that blame the request.
namespace backlot {

struct ShotOrder {
  std::string video;  ///< The id of a finished one. If it is empty, the shot is a clip.
  std::optional<bool> continued;
  Order clip;
};

struct CueOrder {
  MediaSource source;
  SoundCue cue;  ///< With no file yet.
};

struct SoundOrder {
  std::optional<std::vector<CueOrder>> cues;
  std::optional<double> model_gain;
};

/// As a `param`.
std::string shot_name(std::size_t index);

/// Refuses what only a whole sequence may have.
void check_shot(const Order& shot);

/// Removes the list of shots, each of which is an object.
Json take_shots(Json& root);

/// Removes `video` and `join`, and leaves the clip's fields.
ShotOrder take_placing(Json& shot);

/// Removes `soundtrack` and `model_gain`.
SoundOrder take_sound(request::Tree& tree);

/// What they say, for a digest.
Json said_in(const ShotOrder& shot);
Json said_in(const SoundOrder& sound);

}  // namespace backlot
