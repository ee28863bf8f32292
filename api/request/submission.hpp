#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/request/order.hpp"
#include "scheduler/job/request.hpp"
#include "scheduler/models/profile.hpp"

namespace backlot {

/// The finished video that an extension continues.
struct SourceVideo {
  std::string id;
  JobRequest request;
};

/// An order with all that it left out filled in.
struct Submission {
  JobRequest request;  ///< The tenant is the caller's to fill in.
  ReplyForm reply = ReplyForm::job;
  bool seed_given = false;         ///< If not, the spec's seed is 0 and the caller picks one.
  std::vector<ImageInput> images;  ///< The first frame before the last. keyframes.hpp takes them from here.
  std::optional<Fit> fit;
  /// Set if the first image decides the shape. Until it has, the spec has the profile's size.
  std::optional<Framing> open_framing;
};

/// Fills in an order from the video that it extends, if any, and then from its profile. The first is the default.
/// Throws a Failure that blames the request; its code is "model_not_found" if no profile answers to `model`.
Submission settle(Order order, std::span<const ModelProfile> profiles, const SourceVideo* source = nullptr);

}  // namespace backlot
