#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/request.hpp"

namespace backlot {

/// What a request says of its video's size, with the fields that say it: a size, or any of a ratio and a short edge.
struct Framing {
  std::optional<Size> size;
  std::optional<double> ratio;  ///< The width over the height, from 1/4 to 4.
  std::optional<int> short_edge;
  std::string size_field;
  std::string ratio_field;
  std::string edge_field;
  int usual_edge = default_short_edge;  ///< For a shape that comes without one.
};

/// The size to deliver. `usual` is the profile's, and supplies what is left out.
/// Throws "invalid_value" for a short edge above the model's own that makes too large an area.
Size framed_size(const Framing& framing, Size usual, std::vector<Warning>& warnings);

/// The field that asks for something other than `size`. It is empty if none does.
std::string field_against(const Framing& framing, Size size);

inline double ratio_of(Size size) { return 1.0 * size.width / size.height; }

/// These allow for the rounding to a canvas: 1344x768 is 16:9, and 1536x672 is what 768 makes of 21:9.
bool has_ratio(Size size, double ratio);
bool has_short_edge(Size size, int edge);

inline bool is_target(std::string_view field) { return field.starts_with("target."); }

}  // namespace backlot
