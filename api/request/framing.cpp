#include "api/request/framing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "api/request/text.hpp"

namespace backlot {
namespace {

constexpr double widescreen = 16.0 / 9;
constexpr double rounding_of_a_ratio = 1.03;

int short_side(Size size) { return std::min(size.width, size.height); }

double long_side(double ratio, int edge) { return edge * std::max(ratio, 1 / ratio); }

bool fits(double ratio, int edge, const CanvasRule& canvas) {
  return edge * long_side(ratio, edge) <= canvas.max_pixels();
}

/// An edge that a canvas can have gives the model's own canvas. Any other is kept, so that 720 at 16:9 is 1280x720.
Size size_at(double ratio, int edge, const CanvasRule& canvas) {
  ratio = std::clamp<double>(ratio, 1.0 / canvas.max_ratio, canvas.max_ratio);
  if (edge % canvas.multiple == 0 || !fits(ratio, edge, canvas)) return canvas.for_ratio(ratio, edge);
  const auto even = [](double side) { return 2 * static_cast<int>(std::lround(side / 2)); };
  const int longer = even(long_side(ratio, edge));
  return ratio >= 1 ? Size{longer, even(edge)} : Size{even(edge), longer};
}

}  // namespace

Size framed_size(const Framing& framing, const ModelProfile& profile, std::vector<Warning>& warnings) {
  const CanvasRule& canvas = profile.family().canvas;
  const Size usual = profile.size;
  if (framing.size || (!framing.ratio && !framing.short_edge)) return framing.size.value_or(usual);
  const double ratio = framing.ratio.value_or(has_ratio(usual, widescreen, canvas) ? widescreen : ratio_of(usual));
  const int edge = framing.short_edge.value_or(profile.short_edge.value_or(canvas.short_edge));
  const Size size = size_at(ratio, edge, canvas);
  if (!framing.short_edge || edge == canvas.short_edge || fits(ratio, edge, canvas)) return size;

  const std::string excess =
      fmt::format("a short edge of {} needs a long one of {:.0f}, which is more than the model makes", edge,
                  long_side(ratio, edge));
  if (edge > canvas.short_edge) {
    request::refuse(
        errc::invalid_value, framing.edge_field,
        fmt::format("{} is too large: {}; ask for {} or less", framing.edge_field, excess, canvas.short_edge));
  }
  warnings.push_back(
      {"size_reduced", fmt::format("{}, so the video is {}x{}", excess, size.width, size.height), framing.edge_field});
  return size;
}

std::string field_against(const Framing& framing, Size size, const CanvasRule& canvas) {
  if (framing.size && *framing.size != size) return framing.size_field;
  if (framing.ratio && !has_ratio(size, *framing.ratio, canvas)) return framing.ratio_field;
  return framing.short_edge && !has_short_edge(size, *framing.short_edge, canvas) ? framing.edge_field : "";
}

bool has_ratio(Size size, double ratio, const CanvasRule& canvas) {
  const double off = ratio_of(size) / ratio;
  return std::max(off, 1 / off) <= rounding_of_a_ratio || size == size_at(ratio, short_side(size), canvas);
}

bool has_short_edge(Size size, int edge, const CanvasRule& canvas) {
  return short_side(size) == edge || size == size_at(ratio_of(size), edge, canvas);
}

}  // namespace backlot
