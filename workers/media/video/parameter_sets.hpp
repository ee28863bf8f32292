#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace backlot {

/// What an H.264 decoder needs before any frame. Each frame names its sets by id, so a track can hold frames of
/// encoders with different settings, as long as their sets have different ids.
struct ParameterSets {
  std::vector<std::string> sequence;
  std::vector<std::string> picture;
  std::string tail;  ///< What an MP4 states after them, for the profiles from High up.

  /// From an MP4's avcC box. Throws the request's "unreadable_clip".
  static ParameterSets from_box(std::string_view box);
  /// From an encoder, which puts a start code before each.
  static ParameterSets from_stream(std::string_view stream);

  std::string box() const;

  bool includes(const ParameterSets& other) const;
  /// Adds those that it lacks.
  void add(const ParameterSets& other);

  /// Whether frames may be stored in another order than they are shown.
  bool may_reorder() const;
};

}  // namespace backlot
