#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "scheduler/models/h3.hpp"
#include "workers/models/h3/prompt_tokens.hpp"
#include "workers/models/h3/schedule.hpp"
#include "workers/tensor/range.hpp"

namespace backlot::h3 {

using tensor::Range;

/// Which third of a block's AdaLN output a row reads.
enum class Tag { video, text, audio };

/// The pictures that a request gives are all but clean: this is their share of picture, and the rest is noise.
inline constexpr float given_picture_timestep = 0.999F;

/// Rows of one class share their modulation, because they have the same tag and the same timestep.
struct RowClass {
  Tag tag;
  std::vector<float> Schedule::*sigmas;
  float earliest = 0;

  float timestep(const Schedule& schedule, int step) const { return std::max(earliest, 1 - (schedule.*sigmas)[step]); }
};

inline constexpr std::int32_t video_class = 0;
inline constexpr std::int32_t text_class = 1;
inline constexpr std::int32_t audio_class = 2;
inline constexpr std::int32_t given_picture_class = 3;
inline constexpr std::int32_t given_sound_class = 4;  ///< Only references have it.
inline constexpr std::array<RowClass, 5> row_classes{{{Tag::video, &Schedule::video},
                                                      {Tag::text, &Schedule::video},
                                                      {Tag::audio, &Schedule::audio},
                                                      {Tag::video, &Schedule::video, given_picture_timestep},
                                                      {Tag::audio, &Schedule::audio, 1}}};

/// An input's sound or its pictures. One that has both has them in that order.
struct InputPart {
  Range rows;
  bool is_sound = false;
};

/// The one sequence that the DiT sees: text, inputs, left audio, right audio, video. It is never padded.
struct PackedSequence {
  Range text;
  Range inputs;
  Range audio;
  Range video;
  std::vector<InputPart> input_parts;
  std::array<int, 3> grid{};          ///< The video's rows along time, y and x.
  std::vector<float> positions;       ///< Time, y and x for each row.
  std::vector<std::int32_t> classes;  ///< For each row, its index in row_classes.

  static PackedSequence of(const ClipSpec& spec, const PromptTokens& tokenized);

  std::int64_t rows() const { return video.end(); }
};

/// How sparse attention groups the rows. Text, inputs and audio are each cut into runs of 64, and stay in place.
/// The video is cut into boxes of 4x4x4, smaller at its far edges, and each box's rows are brought together.
struct TileOrder {
  std::vector<std::int32_t> sizes;       ///< Of each tile.
  std::int64_t prefix_tiles = 0;         ///< Those before the video's.
  std::vector<std::int64_t> video_rows;  ///< In this order, each as its number in the packed video.

  static TileOrder of(const PackedSequence& sequence);
};

/// The video VAE's tiles are this long, unless the picture is shorter.
inline constexpr int tile_pixels = 256;

/// Where those tiles start along an axis. They are part of the model: other tiles would give other pixels.
std::vector<int> tile_starts(int pixels);

}  // namespace backlot::h3
