#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/features.hpp"
#include "scheduler/job/work.hpp"
#include "scheduler/models/parameter.hpp"
#include "scheduler/models/profile.hpp"

namespace backlot {

/// A clip has stride * n + offset frames.
struct FrameRule {
  int stride = 1;
  int offset = 0;
  int least = 0;  ///< That a request may ask for, before the count is rounded up.
  int most = 0;

  /// The next count of that form, or nothing if `requested` is out of range.
  std::optional<int> playable(std::int64_t requested) const;
  /// The counts that a clip can be trimmed to.
  FrameRule trimmed() const { return {.least = 1, .most = most}; }
  /// The durations that are in range at a rate, to follow "must be".
  std::string range_in_seconds(int fps) const;
};

/// The sizes that a model renders.
struct CanvasRule {
  int multiple = 1;    ///< Of each side.
  int short_edge = 0;  ///< The model's own.
  Size largest;        ///< No canvas has more area.
  int max_ratio = 1;   ///< Of either side to the other.

  int max_pixels() const { return largest.width * largest.height; }
  bool allows_ratio(double width, double height) const;
  /// Whether it can be a side of what is delivered, which is cut from a canvas.
  bool allows_side(double side) const;

  /// The canvas for a ratio that it allows.
  Size for_ratio(double ratio, int edge) const;
  /// Shrinks a size to the largest area, if it is larger, and rounds each side to the nearest multiple.
  Size fit(double width, double height) const;
};

struct InputRule {
  InputRole role = InputRole::first_frame;
  MediaKind kind = MediaKind::image;
  int most = 1;
};

/// How a family takes references. A clip has those or keyframes, and only some profiles take them.
struct ReferenceRule {
  int most = 0;
  std::map<MediaKind, int> most_of;
  int least_frames = 0;  ///< Of a video.

  /// What the model is given of a `source`, whose frames and samples are at the clip's rates and no longer than it.
  /// `sizes` are the profile's input_sizes.
  MediaShape (*shape)(MediaKind, MediaShape source, const ClipSpec&, const Parameters& sizes) = nullptr;
  /// What a prompt calls each of the clip's references: a video with sound has two labels, its own first.
  std::vector<std::vector<std::string>> (*labels)(const ClipSpec&) = nullptr;
  /// What may come out worse than the client expects.
  std::vector<Warning> (*warnings)(const ClipSpec&) = nullptr;

  /// Why a clip cannot have references of these kinds. Empty if it can.
  std::string fault_in(std::span<const MediaKind> kinds) const;
};

/// Where a family's weights are. All is empty for one that has none.
struct Checkpoints {
  std::string release;                 ///< The hub id that ops/pull-model fetches.
  std::vector<std::string> telltales;  ///< A folder with any of these entries is of this family.

  // Those in ops/models, which run when no model is named.
  std::string random;
  std::string demo;               ///< A trained toy, if there is one.
  ClipDefaults bundled_defaults;  ///< They suit a CPU.
};

/// All that the service knows of a kind of model. It is data and arithmetic, with no torch.
/// docs/contributing.md says how to add one.
struct ModelFamily {
  std::string name;
  std::string backend;  ///< Its row in workers/rank/backends.cpp.
  std::vector<std::string>
      names;  ///< What clients call it. They mean its first profile that is served. The last is for people.
  Checkpoints checkpoints;
  MediaFormat format;
  std::vector<int> other_rates;  ///< The frame rates that a request may choose beside the format's.
  FrameRule frames;
  CanvasRule canvas;
  std::vector<InputRule> inputs;  ///< Its keyframes, in the order in which a clip lists them.
  /// A live segment goes on from a tail that begins with so many frames, and repeats them. With 0, the tail is the last
  /// frame alone, and comes back as a first frame.
  int tail_frames = 0;
  ReferenceRule references;
  bool takes_loras = false;
  std::string tokenizer;  ///< "qwen2" or "gemma3", if it has one.
  int most_tokens = 0;    ///< Of a prompt, or a parameter that is text. 0: only the rows that fit limit them.
  std::vector<Parameter> parameters;
  std::vector<ModelProfile> profiles;  ///< The built-in ones. The first is the plain model.

  /// All that the clip takes but its prompt's rows.
  Work (*work)(const ClipSpec&) = nullptr;
  /// The texts whose tokens are rows of the sequence too.
  std::vector<std::string> (*texts)(const ClipSpec&) = nullptr;
  /// Of each channel, as the model makes them. They may last a little more or less than the frames.
  std::int64_t (*sound_samples)(const ClipSpec&) = nullptr;
  /// Completes a request's clip with whatever its canvas and its count of steps depend on, and takes out, with a
  /// warning, what clients send unasked and the profile's weights have no use for.
  void (*settle)(ClipSpec&, const ModelProfile&, std::vector<Warning>&) = [](ClipSpec&, const ModelProfile&,
                                                                             std::vector<Warning>&) {};
  /// Throws the request's Failure if the clip's parameters do not suit each other, its steps or a distilled model.
  void (*check)(const ClipSpec&, bool distilled) = [](const ClipSpec&, bool) {};

  const Parameter* parameter(std::string_view name) const;
  bool takes(InputRole role) const;
  /// Whether the list is within the rules, and in their order.
  bool takes(std::span<const Input> given) const;
  Features features() const;

  bool has_rate(double fps) const;
  MediaFormat format_at(int fps) const { return {fps, format.sample_rate, format.channels}; }
  /// The count for a duration, or nothing if it is out of range.
  std::optional<int> frames_for(double seconds, int fps) const {
    return frames.playable(format_at(fps).frames_in(seconds));
  }
  std::optional<int> frames_for(double seconds) const { return frames_for(seconds, format.fps); }

  /// What a request gets for the parameters that it may set, from a model that was loaded with these.
  Parameters request_defaults(const Parameters& loaded_with) const;
  /// Leaves out each parameter that only a request can set and that has its usual value. Asking for that changes
  /// nothing, so it must not change which workers and resume points suit a job.
  Parameters without_needless(Parameters values) const;
  /// The lossy parameters that have other than their usual values.
  std::vector<std::string> speedups_in(const Parameters& values) const;
  /// Adds the parameters that a model was loaded with to its fingerprint and its speedups, unless the engine has.
  void account_for(const Parameters& loaded_with, Capabilities& model) const;
};

/// The table of families. The first is the default.
std::span<const ModelFamily* const> model_families();

/// An empty name means the default. Throws a Failure for one that this release does not have.
const ModelFamily& family_named(std::string_view name);

}  // namespace backlot
