#include "scheduler/job/geometry.hpp"

#include <algorithm>
#include <cmath>

namespace backlot {
namespace {

int nearest_side(double side) {
  return std::max(canvas_multiple, canvas_multiple * static_cast<int>(std::nearbyint(side / canvas_multiple)));
}

int next_side(int side) { return (side + canvas_multiple - 1) / canvas_multiple * canvas_multiple; }

}  // namespace

std::optional<Size> canvas_for_ratio(double width, double height, int short_edge) {
  const double ratio = width / height;
  const bool allowed = width > 0 && height > 0 && ratio >= 1.0 / max_aspect_ratio && ratio <= max_aspect_ratio;
  if (!allowed) return std::nullopt;
  return ratio >= 1 ? fit_canvas(short_edge * ratio, short_edge) : fit_canvas(short_edge, short_edge / ratio);
}

Size fit_canvas(double width, double height) {
  const double scale = std::min(1.0, std::sqrt(max_canvas_pixels / (width * height)));
  return {nearest_side(width * scale), nearest_side(height * scale)};
}

Size canvas_around(Size size) { return {next_side(size.width), next_side(size.height)}; }

std::int64_t frames_in(double seconds) { return std::llrint(std::clamp(seconds * frames_per_second, -1e9, 1e9)); }

std::optional<int> playable_frames(std::int64_t requested) {
  if (requested < min_requested_frames || requested > max_requested_frames) return std::nullopt;
  return static_cast<int>((requested - 5 + 16) / 17 * 17 + 5);
}

LatentShape LatentShape::of(Size canvas, int frames) {
  return {.frames = (frames - 5) / 17 * 5 + 2,
          .height = canvas.height / 16,
          .width = canvas.width / 16,
          .audio = static_cast<int>(std::nearbyint(frames * 40.0 / frames_per_second))};
}

}  // namespace backlot
