#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/job/input.hpp"
#include "scheduler/job/lora.hpp"
#include "scheduler/job/parameters.hpp"

namespace backlot {

inline constexpr std::size_t max_prompt_bytes = 64 * 1024;

/// Everything that decides a clip's pictures and sound, whichever dialect asked for it. It is complete once it is
/// accepted, so nothing that encodes, joins or shows a clip asks which model made it.
struct ClipSpec {
  std::string prompt;
  Size size;  ///< What is delivered: even sides, cut from the centre of the canvas.
  int frames = 0;
  int steps = 0;  ///< Of denoising. A family's parameters may add a stage of others.
  std::uint64_t seed = 0;
  Parameters parameters;              ///< Those that the request gave or its family settled. The model has the rest.
  std::vector<Input> inputs;          ///< Keyframes in their family's order, references in the client's, or one tail.
  std::vector<Lora> loras;            ///< In the order in which they apply.
  std::vector<std::string> speedups;  ///< The parameters by which the request trades exactness for time.

  // Its family's. These values are what a record means by leaving them out.
  MediaFormat format{.fps = 24, .sample_rate = 32000, .channels = 2};
  int canvas_multiple = 32;

  /// What the model renders: the smallest of its sizes that holds the delivered one.
  Size canvas() const;

  bool has_references() const { return !inputs.empty() && inputs.front().is_reference(); }
  bool has_tail() const { return !inputs.empty() && inputs.front().role == InputRole::tail; }
  /// How many of its first frames repeat the clip before, if it goes on from one: a tail's, or else a first frame.
  int repeated_frames() const { return has_tail() ? inputs.front().shape.frames : 1; }
  /// Of the LoRAs and their scales. Empty if there are none.
  std::string lora_digest() const;

  /// Adds a picture of the canvas's size.
  void add_keyframe(InputRole role, StoredObject pixels = {});
  /// Adds a tail that begins with so many pictures of the canvas's size.
  void add_tail(int pictures, StoredObject tail = {});

  bool operator==(const ClipSpec&) const = default;
};

/// The spec as JSON, less where its inputs happen to be stored. A new field changes it only for a clip that uses the
/// field, so digests of it still match after an upgrade.
nlohmann::json identity_of(const ClipSpec& spec);

BACKLOT_DECLARE_JSON(ClipSpec);

}  // namespace backlot
