#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/request.hpp"
#include "scheduler/models/family.hpp"

namespace backlot {

/// What a request says of its video's size, with the fields that say it: a size, or any of a ratio and a short edge.
struct Framing {
  std::optional<Size> size;
  std::optional<double> ratio;  ///< The width over the height.
  std::optional<int> short_edge;
  std::string size_field;
  std::string ratio_field;
  std::string edge_field;
};

/// The size to deliver. The profile supplies what is left out.
/// Throws "invalid_value" for a short edge above the model's own that makes too large an area.
Size framed_size(const Framing& framing, const ModelProfile& profile, std::vector<Warning>& warnings);

/// The field that asks for something other than `size`. It is empty if none does.
std::string field_against(const Framing& framing, Size size, const CanvasRule& canvas);

inline double ratio_of(Size size) { return 1.0 * size.width / size.height; }

/// These allow for the rounding to a canvas: 1344x768 is 16:9, and 1536x672 is what 768 makes of 21:9.
bool has_ratio(Size size, double ratio, const CanvasRule& canvas);
bool has_short_edge(Size size, int edge, const CanvasRule& canvas);

inline bool is_target(std::string_view field) { return field.starts_with("target."); }

}  // namespace backlot
