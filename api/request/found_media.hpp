#pragma once

#include "api/request/fields.hpp"

/// Where each dialect puts its pictures, videos and sounds.
namespace backlot::request {

inline constexpr int first = 0;
inline constexpr int last = -1;

/// Media that has been found but not read, and what the request says of it.
struct Found {
  Field source;
  std::optional<int> frame;
  bool is_keyframe = false;  ///< Though it may not say of which frame.
  bool is_reference = false;
  bool seems_reference = false;  ///< It is one, unless the request places its images.
  MediaKind kind = MediaKind::unknown;
  bool needs_sound = false;
  std::optional<Field> start;  ///< In seconds.
  bool keeps_order = false;    ///< Its field lists all kinds in the order that is meant.
};
using Finds = std::vector<Found>;

Finds find_media(Fields& fields);

/// The elements of a list, each named by its place in it. Anything else is a list of one.
std::vector<Field> elements_of(Field list);
std::optional<Field> take_member(Field& object, std::string_view key);

int frame_at(const Field& index);
inline const char* frame_name(int frame) { return frame == first ? "first" : "last"; }

}  // namespace backlot::request
