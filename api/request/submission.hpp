#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/request/order.hpp"
#include "scheduler/job/request.hpp"

namespace backlot {

/// The finished video that an extension continues.
struct SourceVideo {
  std::string id;
  JobRequest request;
  StoredObject file;
};

/// An order with all that it left out filled in.
struct Submission {
  JobRequest request;  ///< The tenant is the caller's to fill in. For an extension, it is that of the clip alone.
  ///< Its LoRAs have no files yet, and its takes no ids.
  ReplyForm reply = ReplyForm::job;
  bool enhance_prompt = false;     ///< The spec still has the original prompt, and the caller has it written out.
  bool seed_given = false;         ///< If not, the spec's seed is 0 and the caller picks one.
  std::vector<ImageInput> images;  ///< The first frame before the last. keyframes.hpp takes them from here.
  std::vector<ReferenceInput> references;  ///< And references.hpp these.
  bool length_follows_sound = false;
  std::optional<Fit> fit;
  /// Set if the first image decides the shape. Until it has, the spec has the profile's size.
  std::optional<Framing> open_framing;
  ModelProfile profile;
  std::string extends;        ///< The id of the video that the clip is to be added to, if any.
  StoredObject earlier_file;  ///< That video's, and its length.
  int earlier_frames = 0;
};

/// The family of the profile that answers to `model`. If none does, fill_in() will refuse, and it is the
/// family that the name is known to mean, or else the default's.
const ModelFamily& family_of_model(std::string_view model, std::span<const ModelProfile> profiles);

/// Fills in an order from the video that it extends, if any, and then from its profile. The first is the default.
/// An order with references goes to the profile for those, whichever of its family it names.
/// Throws a Failure that blames the request; its code is "model_not_found" if no profile answers to `model`.
Submission fill_in(Order order, std::span<const ModelProfile> profiles, const SourceVideo* source = nullptr);

}  // namespace backlot
